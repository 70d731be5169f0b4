from conductor.client.http.models import TaskDef

from .common import definition, fresh_name, metadata, refused, same


def check_task_definitions():
    name = fresh_name()
    metadata.register_task_def(TaskDef(name=name, retry_count=5, input_keys=["n"]))
    same(metadata.get_task_def(name).input_keys, ["n"])
    metadata.update_task_def(TaskDef(name=name, retry_count=1))
    same([d.retry_count for d in metadata.get_all_task_defs() if d.name == name], [1])
    metadata.unregister_task_def(name)
    with refused(404):
        metadata.get_task_def(name)


def check_workflow_definitions():
    name = fresh_name()
    metadata.register_workflow_def(definition(name, "a"))
    metadata.register_workflow_def(definition(name, "b"), overwrite=True)
    metadata.update_workflow_def(definition(name, "c", version=2))
    same(metadata.get_workflow_def(name, 1).tasks[0].task_reference_name, "b")
    same(metadata.get_workflow_def(name).version, 2)
    same(sorted(d.version for d in metadata.get_all_workflow_defs() if d.name == name), [1, 2])
    metadata.unregister_workflow_def(name, 2)
    same(metadata.get_workflow_def(name).version, 1)


def check_a_definition_read_back_registers_again():
    name = fresh_name()
    metadata.register_workflow_def(definition(name, "a"))
    read = metadata.get_workflow_def(name)
    read.version = 2
    metadata.register_workflow_def(read)
    same(metadata.get_workflow_def(name, 2).tasks[0].to_dict(), read.tasks[0].to_dict())


def check_refusals():
    name = fresh_name()
    with refused(400):
        metadata.register_workflow_def(definition(name, "twice", "twice"))
    metadata.register_workflow_def(definition(name, "a"))
    with refused(409):
        metadata.register_workflow_def(definition(name, "b"), overwrite=False)
