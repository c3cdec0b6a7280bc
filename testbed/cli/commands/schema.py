def schema() -> None:
    """Print the scenario file's JSON Schema, for editors."""
    import json

    from testbed.scenario.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
