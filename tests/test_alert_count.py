from monitor import scan
from monitor.cli.summary import print_report
from monitor.detect.incidents.store import MOST_KEPT
from tests.support.runs import FATAL


def test_scan_counts_the_alerts_that_it_does_not_list(tmp_path, capsys):
    attempt = b"".join(b"step %d loss 0.5%d\n" % (n, n) for n in range(1, 13)) + FATAL
    (tmp_path / "a.log").write_bytes(attempt * (MOST_KEPT + 20))
    print_report(scan([tmp_path / "a.log"]))
    output = capsys.readouterr().out
    assert "20 earlier alerts not listed; in all: 70 crash" in output
    assert "70 alerts in 1 of 1 run." in output
