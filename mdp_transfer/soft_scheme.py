"""Importing this module makes "soft" the name of a scheme. The packages below know nothing of one another's."""

import softhom
from abstraction import register_scheme

register_scheme(softhom.Soft())
