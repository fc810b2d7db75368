import re
from io import StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse
from django.utils.html import strip_tags
from playwright.sync_api import expect
from pydantic_ai import UsageLimits

from ledger.models import AuditEvent
from runs.agents import directions
from runs.recovery import decisions
from runsconsole import workflow
from runsconsole.agents import DurableAgent
from tests.runs.console.whole.inspector import double_click, log_in
from tests.runsconsole.agents.scripts import Script, approve, flow_of


def text_of(response, element):
    html = response.content.decode().partition(f'id="{element}"')[2].partition("</ul>")[0]
    return " ".join(strip_tags(html).split())


@pytest.fixture
def run(engine, client, pay):
    script = Script(
        ("pay", {"amount": "<script>"}),
        [
            "<b>Paying</b>",
            ("pay", {"amount": 11}),
            ("pay", {"amount": 222}),
            ("pay", {"amount": 33}),
        ],
        "All paid.",
    )
    durable = DurableAgent(script.agent(pay))
    durable.effect("pay", approval=lambda amount: amount > 100)
    client.force_login(engine.operator)
    return engine.run(flow_of(durable))


@pytest.mark.both_databases
def test_the_run_page_shows_goal_actions_and_what_is_left(engine, client, run):
    url = reverse("runsconsole:run", args=[run.pk])
    page = client.get(url)

    assert "Goal Help the customer." in text_of(page, "agent").replace("GoalHelp", "Goal Help")
    assert re.search(
        "Turned down.*Happened amount: 11 Returned paid 11", text_of(page, "agent-actions")
    )
    assert re.findall(r"amount: (\d+)", text_of(page, "agent-left")) == ["222", "33"]
    assert b'<details id="agent-transcript">' in page.content
    assert b"&lt;b&gt;Paying" in page.content
    assert b"amount: <script>" not in page.content

    approve(engine, run)

    page = client.get(url).content.decode()
    assert "Nothing: it has given its answer." in page
    assert "agent-direct" not in page


@pytest.mark.parametrize("deps", [None, {"ticket": 7}])
def test_a_read_and_a_rejected_call_show_their_arguments_alone(engine, client, pay, deps):
    def find(number: int) -> str:
        return "found"

    script = Script(("find", {"number": 5}), ("pay", {"amount": 9}), "Done.")
    durable = DurableAgent(script.agent(find, pay), read_only=["find"])
    durable.effect("pay", approval=True)
    run = engine.run(flow_of(durable, deps=deps))
    decisions.reject(engine.pending().pk, engine.reviewer, "No.")
    engine.settle(run)
    client.force_login(engine.operator)

    actions = text_of(client.get(reverse("runsconsole:run", args=[run.pk])), "agent-actions")

    assert re.search("Read number: 5 Returned found .*Rejected amount: 9 The model", actions)


def test_an_operator_directs_from_the_page_and_the_command_line(engine, client, run):
    url = reverse("runsconsole:direct", args=[run.pk])

    page = client.post(url, {"text": "Be <i>kind</i>."}, follow=True)
    call_command("direct", str(run.pk)[:8], "Be brief.", "--as=operator", stdout=StringIO())

    assert "Not read yet Be &lt;i&gt;kind" in text_of(page, "agent-directions")
    assert client.post(url, {"text": " "}).status_code == 400
    assert client.get(url).status_code == 405
    client.force_login(engine.user("viewer", "viewer"))
    assert client.post(url, {"text": "Stop."}).status_code == 403
    assert AuditEvent.objects.filter(kind="direction").count() == 2
    approve(engine, run)
    page = client.get(reverse("runsconsole:run", args=[run.pk]))
    assert text_of(page, "agent-directions").count("Read") == 2


def test_a_double_click_stores_a_direction_once_and_says_so_once(engine, run, page, live_server):
    log_in(page, live_server.url, engine.operator)
    page.goto(live_server.url + reverse("runsconsole:run", args=[run.pk]))
    page.get_by_label("Give it a new direction").fill("Be brief.\nBe kind.")

    double_click(page.get_by_role("button", name="Send direction"))

    expect(page.get_by_text("reads this at its next model call")).to_have_count(1)
    assert [each["text"] for each in directions.since(run.pk)] == ["Be brief.\nBe kind."]


def test_a_poll_does_not_use_up_the_message_about_a_form(client, run):
    address = client.post(reverse("runsconsole:direct", args=[run.pk]), {"text": "Be kind."}).url

    client.get(address, headers={"HX-Request": "true"})

    assert "reads this at its next model call" in client.get(address).text


def test_a_long_transcript_is_paged_and_a_large_result_is_cut(engine, client):
    def read(n: int) -> str:
        return "x" * 1_000_000 if n == 19 else f"page {n}."

    script = Script(*[("read", {"n": n}) for n in range(20)], "Done.")
    durable = DurableAgent(script.agent(read), read_only="read")
    run = engine.run(flow_of(durable, usage_limits=UsageLimits(request_limit=None)))
    client.force_login(engine.operator)
    url = reverse("runsconsole:transcript", args=[run.pk])

    latest = client.get(url)
    first = client.get(url, {"before": latest.context["earlier"]})

    seen = re.findall(r"page (\d+)\.", (first.content + latest.content).decode())
    assert seen == [str(n) for n in range(19)]
    assert first.context["earlier"] is None
    assert len(latest.content) < 50_000
    assert client.get(url, {"before": "x", "agent": "9" * 40}).status_code == 200


def test_each_item_has_its_own_transcript(engine, client):
    durable = DurableAgent(Script("Done.").agent())

    @workflow("tickets")
    def flow(run):
        run.each("Tickets", "ab", lambda item, t: durable.run(item, f"Ticket {t}").output, str)

    client.force_login(engine.operator)
    url = reverse("runsconsole:transcript", args=[engine.run(flow).pk])

    shown = [client.get(url, {"agent": each.pk}) for each in client.get(url).context["page"]]

    assert [page.context["agent"].ends["goal"] for page in shown] == ["Ticket a", "Ticket b"]


@pytest.mark.both_databases
def test_progress_lists_what_the_agent_did_and_not_the_steps_that_record_it(engine, client, run):
    def steps():
        page = client.get(reverse("runsconsole:run", args=[run.pk]))
        return [
            (re.sub(r"^Agent \S+ ", "", step.name), step.word)
            for step in page.context["steps"].rows
        ]

    begun = [("takes up its goal", "Done"), ("calls pay", "Written")]
    assert steps() == [*begun, ("calls pay", "Awaiting approval")]
    approve(engine, run)
    assert steps() == [*begun, *[("calls pay", "Written")] * 2, ("gives its answer", "Done")]


def test_progress_names_a_write_by_its_label(engine, client, pay):
    durable = DurableAgent(Script(("pay", {"amount": 1}), "Paid.").agent(pay))
    durable.effect("pay", "Pay the supplier")
    client.force_login(engine.operator)

    page = client.get(reverse("runsconsole:run", args=[engine.run(flow_of(durable)).pk]))

    assert page.context["steps"].rows[1].name == "Pay the supplier"


def test_the_tools_that_are_assumed_are_named_without_their_schemas(engine, client, run):
    page = client.get(reverse("runsconsole:run", args=[run.pk]))
    request = client.get(reverse("runsconsole:review", args=[engine.pending().pk]))

    assert " pay" in text_of(page, "assumptions")
    assert "amount" not in text_of(page, "assumptions")
    assert "These stay as they are: pay<" in request.text
