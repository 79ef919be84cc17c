"""Prints the closing line of CI, and sets its status: python tally.py FAILED_STAGES JUNIT_REPORT..."""

import sys
from pathlib import Path
from xml.etree import ElementTree

reports = [Path(name) for name in sys.argv[2:]]
cases = [case for report in reports if report.exists() for case in ElementTree.parse(report).iter("testcase")]
failed = sum(case.find("failure") is not None or case.find("error") is not None for case in cases)
passed = len(cases) - failed - sum(case.find("skipped") is not None for case in cases)
# A stage can fail before it runs any test.
failed = max(failed, int(sys.argv[1]), sum(not report.exists() for report in reports))
print(f"{passed} passed, {failed} failed")
sys.exit(failed > 0)
