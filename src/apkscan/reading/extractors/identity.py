"""What the app calls itself."""

from apkscan.reading.contents.tokens import without_secret
from apkscan.reading.manifest.declarations import is_launcher
from apkscan.reading.package import Package


def app_label(package: Package) -> str:
    """The application's, in the default language; failing that, its launcher activity's."""
    base = package.modules[0]
    read, applications = base.values(package.context), base.manifest.tree.tagged("application")
    activities = (a for parent in applications for a in parent.tagged("activity", "activity-alias"))
    labels = (read.text(e, "label") for e in (*applications, *filter(is_launcher, activities)))
    return without_secret(next(filter(None, labels), ""))
