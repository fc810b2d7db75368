import sys

from runs.authoring.effects import EffectDefinition
from runs.authoring.workflows import Workflow
from runsconsole.demo import examples


def test_each_workflow_of_the_demo_has_a_title_and_each_effect_a_description():
    for name in (*examples.MODULES, "runsconsole.demo.posting.workflow"):
        examples.load(name)
    modules = [each for name, each in sys.modules.items() if name.startswith("runsconsole.demo.")]
    declared = [value for module in modules for value in vars(module).values()]

    titled = {each.name for each in declared if type(each) is Workflow and each.title}
    effects = [each for each in declared if issubclass(type(each), EffectDefinition)]
    assert titled == examples.WORKFLOWS
    assert {bool(each.describe) for each in effects if not each.undoes_label} == {True}
