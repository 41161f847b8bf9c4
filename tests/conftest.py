import os
from dataclasses import replace

# The tests run on every core at once, so a library's own threads would only compete. Pictures need no screen.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"

import gymnasium  # It loads NumPy, which reads the setting above.

if "Taxi-v4" not in gymnasium.registry:  # Gymnasium 1.2 has the same task under its older name.
    gymnasium.registry["Taxi-v4"] = replace(gymnasium.spec("Taxi-v3"), id="Taxi-v4")
