import pytest

from tests.support.native import Kind, memory, read_steps
from tracing.analysis.trace import Gap

KIND = Kind("stale_memory")
OLD, NEW = (
    memory("branch", "Central", date="2025-01-10"),
    memory("branch", "Harbour", date="2025-06-10"),
)


@pytest.mark.parametrize(
    ("expiry", "reasons"),
    [
        ("2025-06-30", ["expired"]),
        ("2025/6/30", ["expired"]),
        ("2025年6月30日", ["expired"]),
        ("2025-07-01", []),
        ("2025.7.1", []),
        ("2025-08-01", []),
    ],
)
def test_a_memory_lasts_to_the_end_of_its_last_day(expiry, reasons):
    found = KIND.in_steps(OLD | {"expires_at": expiry, "started_at": "2025-07-01T12:00:00Z"})
    assert [finding.reason for finding in found] == reasons


@pytest.mark.parametrize("steps", [(OLD, NEW), (NEW, OLD), (NEW | {"operation": "write"}, OLD)])
def test_a_newer_memory_has_the_same_key(steps):
    [finding] = KIND.in_steps(*steps)
    assert (finding.reason, finding.offending) == ("superseded", "Central")


@pytest.mark.parametrize("change", [{"value": "Central"}, {"key": "work"}, {"operation": "write"}])
def test_a_newer_memory_that_agrees_is_unrelated_or_is_written_afterwards(change):
    assert not KIND.in_steps(OLD, NEW | change)


def test_memories_with_no_dates_are_not_judged():
    assert not KIND.in_steps(memory("branch", "Central"), memory("branch", "Harbour"))


@pytest.mark.parametrize(("date", "is_noted"), [("03/04/2025", True), ("2025/04/03", False)])
def test_a_date_that_cannot_be_read_is_noted(date, is_noted):
    gaps = read_steps(memory("branch", "Central", date=date)).gaps
    assert (Gap.INVALID_FACT in gaps) == is_noted
