"""The workflow. Tests, notes and their review all rest on the commit that the branch is at."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from runsconsole import Context, Hold, workflow
from runsconsole.demo.scenarios.release.deploying import install
from runsconsole.demo.scenarios.release.notes import write_notes
from runsconsole.demo.scenarios.release.repository import changes_between, head_of, run_tests


@workflow(
    "release",
    title="Release {version}",
    outline=["List changes", "Run tests", "Review the notes", "Watch the canary"],
)
def release(
    run: Context,
    repository: str,
    version: str,
    previous: str,
    hosts: Annotated[list[str], Field(min_length=1)],
    branch: str = "main",
    notice_seconds: NonNegativeFloat = 600,
    canary_seconds: NonNegativeFloat = 300,
) -> str:
    """Test a branch, have its release notes reviewed, and deploy it host by host."""
    canary, *others = hosts
    # Once the first host has it, the release is that commit, wherever the branch goes.
    commit: str = run.assume("branch", head_of, repository, branch, until=f"Deploy to {canary}")
    changes = run.step("List changes", changes_between, repository, previous, commit)
    tests = run.step("Run tests", run_tests, repository, commit)
    run.artifact("Test report", f"Commit {commit}\n\n{tests.output}")
    if not tests.passed:
        raise Hold(f"The tests fail at {commit[:12]}. Mend the branch, then resume.")

    directions: list[str] = []
    while True:
        draft = run.artifact("Draft notes", write_notes(version, changes, directions), "draft")
        evidence = {"Commit": commit, "Tests": tests.output, "Hosts": hosts}
        verdict = run.review("Review the notes", draft, evidence=evidence)
        if verdict.approved:
            break
        directions.append(verdict.feedback)
    run.artifact("Release notes", draft.content, "deliverable")

    # Others get notice of the release. The signal "go" cuts it short.
    run.wait_for("go", timeout=notice_seconds, default=None)

    # A plain loop, where `each` would carry on: a failed host must stop the rest.
    run.effect(f"Deploy to {canary}", install, canary, version, commit)
    run.sleep("Watch the canary", canary_seconds)
    for host in others:
        run.effect(f"Deploy to {host}", install, host, version, commit)
    return commit
