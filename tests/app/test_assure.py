from dataclasses import astuple

from stilts.app import assure
from tests.support.files import contents


async def broken():
    findings = [astuple(finding) async for finding in assure.assure()]
    assert findings
    return [subject for subject, verdict, *_ in findings if verdict != "ok"]


async def test_every_invariant_holds_and_the_folder_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert await broken() == []
    assert contents(tmp_path) == {}


async def test_what_is_broken_is_named(monkeypatch):
    monkeypatch.setattr(assure, "TOOLS", [*assure.TOOLS, assure.TOOLS[0]])
    monkeypatch.setattr("stilts.agent.settings.AgentSettings.uses", lambda _, aid: aid != "claims")
    assert await broken() == ["registry", "gates"]
