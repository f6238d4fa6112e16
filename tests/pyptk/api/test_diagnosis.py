import json
from importlib.metadata import version

from pyptk import registry
from pyptk.contracts import ModelSpec


def test_a_sound_installation(ptk):
    code, output, _ = ptk("doctor", "--json")
    found = json.loads(output)
    assert (code, found["problems"], found["versions"]["torch"]) == (0, [], version("torch"))
    assert "convpoint-seg" in found["plugins"]["pyptk"]
    assert "ptk_convpoint" in found["back_ends"]["plugin_kernels"]
    assert found["back_ends"]["vector_instructions"] in ptk("doctor")[1]


def test_a_plugin_whose_code_does_not_load_is_named(ptk):
    registry.models.register("hollow", ModelSpec(summary="", factory="no_such_module:Model"))
    code, output, _ = ptk("doctor")
    assert code == 1
    assert "The model 'hollow' of the package local is broken (ModuleNotFoundError" in output


def test_it_works_without_torch(python):
    found = json.loads(
        python("import sys, json, pyptk; sys.modules['torch'] = None; print(json.dumps(pyptk.doctor()))")
    )
    assert found["problems"][0].startswith("torch: ModuleNotFoundError")
    assert found["back_ends"]["core_threads"].endswith("oneTBB")
