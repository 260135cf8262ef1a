"""A toy rule, for `test_a_new_rule.py`. Run as a program, it is `trajad` with this rule in the list."""

from trajad_core.events.rule import Measure, Need, Rule, giving
from trajad_core.events.rules import RULES
from trajad_core.motion.fixes import Stretches
from trajad_core.motion.settings import Setting


def follow(scene):
    fixes = scene.fixes.thinned
    spells = Stretches.of_steps(scene.heard & (fixes.step_kn > scene.settings.speed_limit_kn))
    return fixes.spans(spells).with_columns(speed_kn=fixes.knots(spells), size=fixes.knots(spells))


RULE = Rule(
    kind="speeding",
    label="Speeding",
    colour=(0, 0, 0),
    meaning="A ship goes faster than the limit.",
    look_back_s=600,
    figures=("duration_s", "speed_kn"),
    measures={"speeding": Measure("knots")},
    wording=lambda spell: f"Sped for {spell.duration_s / 60:.0f} min at {spell.speed_kn:.0f} kn.",
    needs=lambda scene: [Need(giving(scene, "ship_type"), "The limit depends on the type.")],
    settings=[Setting("speed_limit_kn", 30.0, (1, 60), "Faster than (kn)", "The limit.")],
    follow=follow,
    is_movement=True,
    opens_with_duration=True,
)

if __name__ == "__main__":
    RULES[RULE.kind] = RULE
    from trajad_core import cli, engine

    assert RULE.kind in engine.URGENT
    cli.main()
