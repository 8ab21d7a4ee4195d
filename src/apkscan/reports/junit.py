"""JUnit XML: a test case for each app, which fails or errs as the gate does."""

import re
from collections.abc import Iterator

from lxml import etree

from apkscan.model.result import Result, Summary
from apkscan.reports import layout, outline, urgency, wording
from apkscan.reports.recognition import COMMENT
from apkscan.reports.writer import WholeWriter
from apkscan.text import markup_for_log, printable

# Jenkins and GitLab take [[ATTACHMENT|path]] in a case's text as a file to publish.
_DIRECTIVE = re.compile(rb"\[(?=\[\w+\|)")


class JunitWriter(WholeWriter):
    def finish(self, summary: Summary) -> None:
        totals = {
            "name": "apkscan",
            "tests": str(summary.apps),
            "failures": str(summary.outcomes.get("failed", 0)),
            "errors": str(summary.outcomes.get("incomplete", 0)),
        }
        suites = etree.Element("testsuites", totals)
        skipped = str(summary.outcomes.get("skipped", 0))
        suite = etree.SubElement(suites, "testsuite", totals, skipped=skipped)
        properties = etree.SubElement(suite, "properties")
        for label, value in wording.applied(self.settings):
            etree.SubElement(properties, "property", name=label.lower(), value=printable(value))
        suite.extend(map(self._case, self.results))
        if cautions := "\n".join(map(printable, wording.cautions(summary))):
            etree.SubElement(suite, "system-out").text = cautions
        document = etree.tostring(suites, encoding="utf-8", xml_declaration=True, pretty_print=True)
        self.sink.write(markup_for_log(_DIRECTIVE.sub(b"[ ", document)) + COMMENT.encode())

    def _case(self, result: Result) -> etree._Element:
        owner = printable(result.package or "apkscan")
        case = etree.Element("testcase", classname=owner, name=printable(result.path))
        details = "\n".join(map(printable, self._lines(result)))
        if stopping := urgency.open_violations(result):
            message = printable("; ".join(map(wording.cause, stopping)))
            tag = "failure" if result.gate == "failed" else "error"
            etree.SubElement(case, tag, message=message, type=stopping[0].id).text = details
        else:
            if result.gate == "skipped":
                etree.SubElement(case, "skipped", message="no gate was applied; add --findings")
            etree.SubElement(case, "system-out").text = details
        return case

    def _lines(self, result: Result) -> Iterator[str]:
        yield wording.joined(f"Verdict: {result.verdict}", wording.scoring(result))
        for section in outline.sections(result, self.settings, layout.SUMMARY):
            yield from ("", wording.joined(section.title, section.aside))
            for item in section.items:
                head = wording.joined(
                    wording.joined(item.new and "new", item.tag), item.text, by=": "
                )
                yield f"  {head} ({item.aside})" if item.aside else f"  {head}"
                yield from (f"    {line}" for line in (*item.lines, item.advice) if line)
            for paste in section.pastes:
                yield from ("", paste.caption, *(f"    {line}".rstrip() for line in paste.lines))
