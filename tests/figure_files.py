"""Drawing a report's SVG and PDF files takes over a second, so a test gets blank ones unless it asks for them.

The page, and each figure's data, are always real. So are the files of a shared run, and of a command run with `fresh`.
"""

from hackrun.report import page

BLANK = "HACKRUN_TESTS_BLANK_FIGURES"  # the variable that tells a forked command


def leave_blank(set_attribute=setattr):
    set_attribute(page, "_render", lambda spec: (b"", b""))
