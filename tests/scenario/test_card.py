import json
from datetime import date

import jsonschema
import pytest

from testbed.errors import InputError
from testbed.scenario.schema import json_schema
from testbed.spec.profile import preset_profiles, profile_of_phrase, profile_schema, read_profile
from tests.support.histories import Run


@pytest.mark.parametrize(
    ("typed", "tags", "description"),
    [
        ({"tags": ["Rural", "low literacy"]}, ["rural", "low-literacy"], None),
        ({"tags": "rural, off_grid"}, ["rural", "off-grid"], None),
        (["health"], ["health"], None),
        ("Clinics in Turkana", [], "Clinics in Turkana"),
    ],
)
def test_a_context_is_read_as_people_type_it(tmp_path, typed, tags, description):
    context = Run(tmp_path, card={"context": typed}).plan.card.context
    assert (context.tags, context.description) == (tags, description)
    jsonschema.validate({"context": typed}, {"$ref": "#/$defs/Card", "$defs": json_schema()["$defs"]})


def test_a_statement_may_be_a_date_a_number_a_list_or_blank(tmp_path):
    typed = {"version": date(2026, 3, 1), "system": 2, "intended_use": ["a", "b"], "failure_handling": " "}
    card = Run(tmp_path, card=typed).plan.card
    assert [getattr(card, key) for key in typed] == ["2026-03-01", "2", "a; b", None]


@pytest.mark.parametrize(
    ("tag", "message"), [("rurl", "did you mean 'rural'"), ("offline", "earns that tag")]
)
def test_a_tag_outside_the_vocabulary_or_unearned_is_refused(tmp_path, tag, message):
    with pytest.raises(InputError, match=message):
        Run(tmp_path, card={"context": [tag]})


@pytest.mark.parametrize(
    ("phrase", "tags"),
    [
        ("3G intermittent, 2 GB ARM", ["intermittent", "low-bandwidth", "high-latency", "low-memory", "arm"]),
        ("offline, 8 GB", ["offline"]),
        ("lte", []),
    ],
)
def test_a_profile_earns_its_tags(phrase, tags):
    assert profile_of_phrase(phrase).tags == tags


def test_every_preset_fits_the_schema_and_reads_back(tmp_path):
    validator = jsonschema.Draft202012Validator(profile_schema())
    for profile in (profile for of in preset_profiles().values() for profile in of):
        (tmp_path / "p.json").write_text(profile.model_dump_json())
        validator.validate(json.loads(profile.model_dump_json()))
        assert read_profile("p.json", tmp_path).model_dump() == profile.model_dump()


def test_a_profile_that_was_changed_keeps_neither_its_tags_nor_its_plain_name(tmp_path):
    saved = profile_of_phrase("3G").model_dump()
    saved["link"]["down"] = 1e8
    (tmp_path / "p.json").write_text(json.dumps(saved))
    profile = Run(tmp_path, profile="p.json").plan.profile
    assert (profile.tags, profile.label) == (["high-latency"], "3G (adjusted)")
    assert Run(tmp_path, profile="3G, pi 4").plan.profile.label == "3G, pi 4"
