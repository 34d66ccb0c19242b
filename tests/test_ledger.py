from tests.helpers import stored
from tests.records import ledger_of, record, routine


def test_a_site_with_no_broker_keeps_its_records_and_loses_nothing_to_old_figures(tmp_path):
    ledger = ledger_of(tmp_path, store={"max_mb": 1})
    ledger.commit([record()])
    for _ in range(30):
        ledger.commit([routine() for _ in range(100)])
    assert len(stored(tmp_path, "accuracy")) < 3000
    assert (len(stored(tmp_path, "udder")), ledger.store.backlog(), ledger.health().lost) == (1, 1, 0)
