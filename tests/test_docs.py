"""Every link, command, default and example of the manual, against the code."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import click
import jsonschema
import pytest
import yaml
from pydantic import BaseModel

import edgekit
from edgekit.bundle.manifest import FORMAT as BUNDLE_FORMAT
from edgekit.cli import main
from edgekit.edge.identity.herd import Herd
from edgekit.edge.identity.readers import read_log
from edgekit.edge.schemas import json_schemas
from edgekit.edge.site import Site, read_site
from edgekit.edge.store.formats import FORMAT as STORE_FORMAT
from edgekit.export.description import read_description
from edgekit.gait.scores import read_scores
from edgekit.training.catalogue import CATALOGUE
from edgekit.training.run import Run
from tests.helpers import TOP
from tests.manual import PAGES, blocks, commands, prose, spans

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
CAMERA = {"source": "gst:fakesrc", "model": "a.ekb", "station": {"kind": "udder"}}


def examples(language):
    found = [pytest.param(code, id=page.name) for page in PAGES for code in blocks(page, language)]
    assert found
    return found


def links(page):
    """The file and the anchor of each relative link."""
    targets = (target.partition("#") for target in re.findall(r"\]\((?!https?:)(.*?)\)", prose(page)))
    return [((page.parent / name).resolve() if name else page, anchor) for name, _, anchor in targets]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@every_page
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name} has no #{anchor}"


def test_the_readme_lists_every_page():
    assert set(TOP.glob("docs/**/*.md")) <= {file for file, _ in links(TOP / "README.md")}


def test_named_files_exist():
    texts = [file.read_text() for file in (*PAGES, *TOP.glob("edgekit/**/*.py"), *TOP.glob("examples/*.*"))]
    pattern = r"(?<![\w/.])(?:docs|examples|tests|benchmarks|edgekit)/[\w/-]+\.(?:md|py|yaml|conf|acl|png)\b"
    assert [name for name in re.findall(pattern, "\n".join(texts)) if not (TOP / name).exists()] == []


def parse(words, whole):
    """A command that is not `whole` may lack its arguments. A word in capitals stands for any value."""
    command, words = main, list(words)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    try:
        with suppress(click.exceptions.Exit):
            command.make_context("edgekit", words) if words or whole else None
    except click.MissingParameter:
        assert not whole, words
    except click.BadParameter as error:
        assert re.search(r"'[A-Z]+'", error.message), error.format_message()


def check(words, whole):
    for at, word in enumerate(words):
        before, after = words[at - 1] if at else "", words[at + 1 :]
        if re.fullmatch(r"(.*/bin/)?edgekit", word) and (not at or before in ("sudo", "-m") or "=" in before):
            parse(after, whole)
        elif word.startswith("benchmarks.") and before == "-m":
            assert find_spec(word)
    if words[0] == "make":
        for target in (word for word in words[1:] if "=" not in word):
            assert re.search(rf"^{target}:", (TOP / "Makefile").read_text(), re.MULTILINE)
    if words[0] == "mosquitto_pub":
        topic, payload = (words[words.index(option) + 1] for option in ("-t", "-m"))
        assert topic.rpartition("/")[2] in fitting_schemas(json.loads(payload))


@every_page
def test_commands_parse(page):
    assert not re.search(r"^(sudo|edgekit|make) ", "".join(blocks(page, "")), re.MULTILINE), "mark it as sh"
    for words in commands("\n".join(blocks(page, "sh"))):
        check(words, whole=True)
    for span in spans(page):
        if re.match(r"(sudo )?(edgekit|make|python) ", span):
            check(next(commands(span)), whole=False)


@pytest.mark.parametrize("line", ["edgekit moo", "edgekit run", "edgekit eval a --split=tset", "make moo"])
def test_a_wrong_command_would_be_caught(line):
    with pytest.raises((AssertionError, KeyError)):
        check(line.split(), whole=True)


def leaves(command=main):
    if not isinstance(command, click.Group):
        return [command]
    return [leaf for each in command.commands.values() for leaf in leaves(each)]


def test_options_that_are_named_alone_exist():
    known = {name for command in leaves() for option in command.params for name in option.opts}
    named = {span.split()[0] for page in PAGES for span in spans(page) if span.startswith("--")}
    assert named - known <= {"--help", "--system-site-packages"}


def site_keys(kind=Site):
    """The name and default of every key, at any depth."""
    for inner in get_args(kind):
        yield from site_keys(inner)
    if isinstance(kind, type) and not get_args(kind) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield name, field.default
            yield from site_keys(field.annotation)


def test_the_manual_has_every_command_site_key_and_model():
    code = " ".join(
        text for page in PAGES for text in (*spans(page), *blocks(page, "sh"), *blocks(page, "yaml"))
    )
    wanted = {command.name for command in leaves()} | {name for name, _ in site_keys()} | CATALOGUE.keys()
    assert wanted - set(re.findall(r"[\w-]+", code)) == set()


def test_stated_defaults_are_the_codes():
    """In each row of a table that gives keys or options, and then as many numbers."""
    defaults, rows = defaultdict(set), 0
    for name, default in [
        *site_keys(),
        *((it.opts[-1], it.default) for each in leaves() for it in each.params),
    ]:
        if isinstance(default, int | float):
            defaults[name].add(default)
    for page in PAGES:
        for table in re.findall(r"^\|[^|]*\| Default \|.*\n(?:\|.*\n)+", prose(page), re.MULTILINE):
            for keys, values in re.findall(r"^\| (`.*?`) \| ([\d., ]+) \|", table, re.MULTILINE):
                for key, value in zip(re.findall("`(.*?)`", keys), values.split(","), strict=True):
                    assert float(value) in defaults[key], f"{page.name}: {key}"
                    rows += 1
    assert rows > 25


def as_site(fields, folder):
    """Complete a fragment of a site file, make the secrets that it names, and read it."""
    if fields.keys() & CAMERA.keys():
        fields = {"cameras": {"a": fields}}
    cameras = {name: CAMERA | camera for name, camera in fields.get("cameras", {"a": {}}).items()}
    text = yaml.safe_dump({"site": "a", "device": "b"} | fields | {"cameras": cameras})
    for name in re.findall(r"(?:password|token)_file: (\S+)", text):
        (folder / name).write_text("0123456789abcdef")
    (folder / "site.yaml").write_text(text)
    return read_site(folder / "site.yaml")


@pytest.mark.parametrize(
    "code", [*examples("yaml"), pytest.param((TOP / "examples/site.yaml").read_text(), id="site")]
)
def test_yaml_is_what_it_claims_to_be(code, tmp_path):
    fields = yaml.load(code, yaml.BaseLoader)
    if "scrape_configs" in fields:  # Prometheus's own
        assert fields["scrape_configs"][0]["static_configs"][0]["targets"][0].endswith(":8321")
    elif "task" in fields:
        (tmp_path / "model.yaml").write_text(code)
        assert read_description(tmp_path / "model.yaml").task == fields["task"]
    else:
        assert as_site(fields, tmp_path).cameras


def fitting_schemas(payload):
    """Inbound topics would ignore a misspelt key, and an example must not have one."""
    return [
        name
        for name, schema in json_schemas().items()
        if jsonschema.Draft202012Validator(schema).is_valid(payload)
        and payload.keys() <= schema.get("properties", payload).keys()
    ]


@pytest.mark.parametrize("code", examples("json"))
def test_a_payload_fits_one_topics_schema(code):
    assert len(fitting_schemas(json.loads(code))) == 1


@pytest.mark.parametrize("code", examples("csv"))
def test_a_table_is_read(code, tmp_path):
    (path := tmp_path / "table.csv").write_text(code)
    readers = {"time_s": lambda path: read_log(path, "a", None), "tag": Herd, "video": read_scores}
    assert readers[code.partition(",")[0]](path)


def test_every_example_is_linked_and_tested():
    linked = {file for page in PAGES for file, _ in links(page)} | {TOP / "examples/site.yaml"}
    tests = "".join(map(Path.read_text, TOP.glob("tests/test_*.py")))
    for file in TOP.glob("examples/*.*"):
        assert file in linked
        assert file.name in tests


def test_the_changelog_has_this_version_and_its_formats():
    latest = (TOP / "CHANGELOG.md").read_text().split("\n## ")[1]
    assert latest.startswith(edgekit.__version__)
    assert f"bundle {BUNDLE_FORMAT}, run {Run.model_fields['format'].default}, store {STORE_FORMAT}" in latest
