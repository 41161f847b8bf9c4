"""Instances with many fluents."""

import tracemalloc

from domains.rddl.formulas.nodes import Builder
from domains.rddl.instance import ground_instance
from domains.rddl.parsing import lifted_model
from domains.rddl.sources import files_of


def objects(n):
    return f"objects {{ o : {{{', '.join(f'o{number}' for number in range(n))}}}; }};"


def test_the_memory_for_each_fluent_does_not_grow_with_their_number(write):
    def bytes_per_fluent(n):
        fluents, cpfs = "s(o, o) : { state-fluent, bool, default = false };", "s'(?a, ?b) = s(?b, ?a) ^ Bernoulli(0.5);"
        lifted = lifted_model(files_of(write(fluents, cpfs, types="o : object;", instance=objects(n)), None))
        tracemalloc.start()
        try:
            ground_instance(lifted, Builder())
            return tracemalloc.get_traced_memory()[1] / n**2
        finally:
            tracemalloc.stop()

    assert bytes_per_fluent(80) < 1.5 * bytes_per_fluent(20)


def test_fluents_share_a_rule_exactly_when_a_chain_of_draws_links_them(build):
    fluents = "".join(f"{name} : {{ state-fluent, bool, default = false }};" for name in "vwxyz")
    fluents += "p : { interm-fluent, bool }; q : { interm-fluent, bool };"
    cpfs = "p = Bernoulli(0.5); q = Bernoulli(0.5); v' = p; w' = Bernoulli(0.5); x' = q; y' = ~y; z' = p ^ q;"
    assert {rule.writes for rule in build(fluents, cpfs).arguments["rules"]} == {("v", "x", "z"), "w", "y"}
