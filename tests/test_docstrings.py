"""Every public class, method and function has its numpydoc sections, and the examples run."""

import doctest
import inspect
import re

import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

from echolift._utils.docstrings import FOR_MODELS, documented_like, entries, sections
from public_api import exports, is_ours, members, parameters


def public_objects():
    """Return each exported class and function, and each member under the class documenting it."""
    found = {}
    for name, value in exports().items():
        if callable(value):
            found[name] = value
        for member in members(value) if inspect.isclass(value) else ():
            # An override without a docstring has that of its base, as in `help`.
            owners = [cls for cls in value.__mro__ if member in vars(cls)]
            documented = [cls for cls in owners if getattr(cls, member).__doc__]
            for owner in filter(is_ours, (documented or owners)[:1]):
                method = getattr(owner, member)
                if inspect.isroutine(method) or isinstance(method, property):
                    found[f"{owner.__name__}.{member}"] = method
    return found


def states_default(header, default):
    if default is inspect.Parameter.empty:
        return True
    if stated := re.search(r"default=(.*)", header):
        return eval(stated[1], {}) == default
    return default is None and header.endswith("optional")


def faults(value):
    """Yield what the docstring of a class, function or property lacks."""
    parts = sections(value.__doc__)
    if not parts[""].removesuffix(FOR_MODELS).strip():
        yield "no summary"
    is_class = inspect.isclass(value)
    is_error = is_class and issubclass(value, Exception)
    if isinstance(value, property) or is_error or parts[""].endswith(FOR_MODELS):
        return
    # A result class lists its fields as attributes.
    fields = is_class and not issubclass(value, BaseEstimator) and "Parameters" not in parts
    described = entries(parts.get("Attributes" if fields else "Parameters", ""))
    taken = {p.name: p for p in parameters(value) if not p.name.startswith("_")}
    if not fields:
        yield from (f"{name} is no parameter" for name in described.keys() - taken.keys())
    for name, parameter in taken.items():
        header, _, meaning = described.get(name, "").partition("\n")
        if not header.strip(" :") or not meaning.strip():
            yield f"{name} needs a type and a meaning"
        elif not fields and not states_default(header, parameter.default):
            yield f"{name} needs default={parameter.default!r}"
    if not is_class:
        returns = inspect.signature(value).return_annotation not in (None, "None")
        if returns and not {"Returns", "Yields"} & parts.keys():
            yield "no Returns"
    elif issubclass(value, BaseEstimator) and not inspect.isabstract(value):
        yield from (f"no {title}" for title in ("Attributes", "Examples") if title not in parts)


PUBLIC = public_objects()


def test_sections():
    found = {name: list(faults(value)) for name, value in PUBLIC.items()}
    assert {name: listed for name, listed in found.items() if listed} == {}


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or "")])
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0


def test_the_check_finds_faults():
    def function(a, b=1, c=2) -> int:
        """Add.

        Parameters
        ----------
        a : int
        b : int, default=2
            The second.
        d : int
            The fourth.
        """

    assert list(faults(function)) == [
        "d is no parameter",
        "a needs a type and a meaning",
        "b needs default=1",
        "c needs a type and a meaning",
        "no Returns",
    ]


def test_a_sibling_borrows_what_it_does_not_describe():
    class First:
        """First.

        Parameters
        ----------
        a, b : int
            Shared.
        c : int
            Only the first's.

        Attributes
        ----------
        d_ : int
            Fitted.
        """

    @documented_like(First)
    class Second:
        """Second.

        Parameters
        ----------
        a : str
            Its own.
        """

        def __init__(self, b, a): ...

    assert sections(Second.__doc__) == {
        "": "Second.",
        "Parameters": "b : int\n    Shared.\na : str\n    Its own.",
        "Attributes": "d_ : int\n    Fitted.",
    }


def test_defaults_and_lacking_attributes_are_filled_in():
    template = "Parameters\n---\na : int\n    Shared.\n\nAttributes\n---\nb_, c_ : int\n    Fitted."

    @documented_like(template, extend=True)
    class Own(ClassifierMixin):
        """Own.

        Attributes
        ----------
        b_ : str
            Its own.
        """

        def __init__(self, a=3): ...

    parts = sections(Own.__doc__)
    assert parts["Parameters"] == "a : int, default=3\n    Shared."
    assert re.findall(r"^\w+ : \w+", parts["Attributes"], re.M) == [
        "b_ : str",
        "classes_ : ndarray",
        "c_ : int",
    ]
