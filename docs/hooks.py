"""What MkDocs needs beyond the plain pages: the examples, and a reference of public members."""

import inspect
from pathlib import Path
from typing import Any

import griffe
from mkdocs.structure.files import File

_FOR_MODELS = "Models call this"


def on_files(files: Any, config: Any) -> Any:
    """Publish the examples, which lie outside the manual's folder."""
    top = Path(config.config_file_path).parent
    for path in (top / "examples").rglob("*.[pc]*"):
        if path.suffix in (".py", ".cpp"):
            files.append(File.generated(config, str(path.relative_to(top)), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace("](../examples/", "](examples/")


class PublicMembers(griffe.Extension):
    """Gives each class the methods that it inherits from echolift, less those meant for models."""

    def on_class_members(self, *, node: Any, cls: griffe.Class, agent: Any, **_: Any) -> None:
        cls.bases.clear()
        for name in [name for name in cls.members if name != "__init__"]:
            del cls.members[name]
        for name, member in inspect.getmembers(node.obj, inspect.isfunction):
            own = member.__module__.startswith("echolift.") or name == "transform"
            text = inspect.getdoc(member) or ""
            if own and (name == "__init__" or (text and _FOR_MODELS not in text)):
                agent.handle_function(griffe.ObjectNode(member, name, node))
                cls.members[name].docstring = (
                    griffe.Docstring(text, parent=cls.members[name]) if name != "__init__" else None
                )
