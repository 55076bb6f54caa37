"""What holds after any sequence of launches and stops. The totals are summed afresh here."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import GIB, MIB, NOTHING, Resource, Resources
from labspawner.core.model.policy import Tenant
from labspawner.core.model.request import Template
from tests.unit.builders import ANA, BEN, World, lab, node, words

TENANT_LIMIT = {Resource.CPU: 11_000, Resource.VRAM: 60 * GIB}
GPU_OPTIONS = st.fixed_dictionaries(
    {"gpus": st.integers(1, 3)},
    optional={
        "vram": st.integers(64, 30_000),
        "gpu_model": st.sampled_from(["Card 16", "Card 24"]),
    },
)
OPTIONS = st.builds(
    lambda plain, gpu: plain | gpu,
    st.fixed_dictionaries(
        {"lab": st.sampled_from(["small", "medium", "large"])},
        optional={
            "cpu": st.integers(1, 50).map(lambda tenths: tenths / 10),
            "memory": st.integers(64, 20_000),
            "workspace": st.fixed_dictionaries({"size": st.integers(64, 30_000)}),
        },
    ),
    st.just({}) | GPU_OPTIONS,
)
TEMPLATES = st.sampled_from([Template(), Template(beside=Resources(100, 128 * MIB))])


class Launching(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(
            [
                node("a", 8, 32, (24, 16)),
                node("b", 4, 48, (24,)),
                node("c", 2, 8, ()),
                node("d", 4, 16, (5, 5, 20), whole=True),
            ],
            [lab("small", "S"), lab("medium", "M"), lab("large", "XL")],
            tenants={"default": Tenant("default", limit=TENANT_LIMIT)},
        )
        self.running, self.volumes = {}, []

    @rule(
        person=st.sampled_from([ANA, BEN]),
        name=st.sampled_from("abcdef"),
        options=OPTIONS,
        template=TEMPLATES,
    )
    def launch(self, person, name, options, template):
        if (person, name) in self.running:
            return
        verdict = self.world.check(person, name, template, **options)
        if isinstance(verdict, Refusal):
            assert words(verdict).endswith(".")
            for fix in verdict.fixes:
                assert not isinstance(
                    self.world.check(person, name, template, **fix.options), Refusal
                )
            ready = [fix for fix in verdict.fixes if fix.kind not in ("stop", "grow_lab")]
            if not ready:
                return
            options = ready[-1].options
        plan = self.running[person, name] = self.world.launch(
            person, name, template=template, **options
        )
        self.volumes += plan.new_volumes

    @precondition(lambda self: self.running)
    @rule(data=st.data())
    def stop(self, data):
        self.world.stop(self.running.pop(data.draw(st.sampled_from(list(self.running)))))

    @invariant()
    def no_lab_or_tenant_is_overspent(self):
        total = NOTHING
        for each in self.world.labs.values():
            used = sum(
                (plan.workload.demand for plan in self.running.values() if plan.lab == each),
                NOTHING,
            )
            used += Resources(
                disk=sum(v.size for v in self.volumes if v.namespace == each.namespace)
            )
            assert used == self.world.snapshot.used(each) == used.at_most(each.budget)
            total += used
        assert all(total[resource] <= limit for resource, limit in TENANT_LIMIT.items())

    @rule(person=st.sampled_from([ANA, BEN]), options=OPTIONS)
    def what_the_ledger_keeps_is_what_it_would_work_out_afresh(self, person, options):
        afresh = World(
            self.world.ledger.nodes.values(),
            self.world.labs.values(),
            tenants=self.world.snapshot.policy.tenants,
        )
        for plan in self.running.values():
            afresh.ledger.put_workload(plan.workload)
        for volume in self.volumes:
            afresh.ledger.put_volume(volume)
        kept, fresh = (world.check(person, "new", **options) for world in (self.world, afresh))
        if isinstance(fresh, Refusal):
            assert (kept.reasons, kept.fixes) == (fresh.reasons, fresh.fixes)
        else:
            assert kept.workload.assignment == fresh.workload.assignment

    @invariant()
    def no_node_or_card_is_overspent(self):
        taken = Counter()
        for plan in self.running.values():
            assignment, demand = plan.workload.assignment, plan.workload.demand
            assert assignment.vram == demand.vram
            taken.update(
                {(assignment.node, "cpu"): demand.cpu, (assignment.node, "memory"): demand.memory}
            )
            taken.update({(assignment.node, card): amount for card, amount in assignment.cards})
        for machine in self.world.ledger.nodes.values():
            assert taken[machine.name, "cpu"] <= machine.cpu
            assert taken[machine.name, "memory"] <= machine.memory
            assert all(taken[machine.name, card.id] <= card.vram for card in machine.cards)


TestLaunching = Launching.TestCase
TestLaunching.settings = settings(max_examples=120, stateful_step_count=40)
