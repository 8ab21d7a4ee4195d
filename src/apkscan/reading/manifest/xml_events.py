"""The one form that binary and protobuf XML are both decoded to."""

from collections.abc import Callable, Iterable

from apkscan.reading.manifest.chunks import Value

ANDROID = "http://schemas.android.com/apk/res/android"
#: The tag of a text node, and the name of its one attribute.
TEXT = "#text"
#: The platform's attributes that every reading needs, by resource id.
ESSENTIAL_IDS = {
    0x01010003: "name",
    0x01010006: "permission",
    0x01010007: "readPermission",
    0x01010008: "writePermission",
    0x01010009: "protectionLevel",
    0x0101000C: "hasCode",
    0x0101000F: "debuggable",
    0x01010010: "exported",
    0x0101001C: "priority",
    0x01010202: "targetActivity",
    0x0101020C: "minSdkVersion",
    0x0101021B: "versionCode",
    0x0101021C: "versionName",
    0x01010270: "targetSdkVersion",
    0x01010271: "maxSdkVersion",
    0x01010272: "testOnly",
    0x01010280: "allowBackup",
    0x010104EA: "extractNativeLibs",
    0x010104EC: "usesCleartextTraffic",
    0x01010527: "networkSecurityConfig",
    0x01010549: "splitName",
    0x0101057A: "appComponentFactory",
    0x0101064E: "requiredSplitTypes",
    0x0101064F: "splitTypes",
}
#: With those that are decoded only when an extractor asks for them.
ATTRIBUTE_IDS = ESSENTIAL_IDS | {
    0x01010001: "label",
    0x0101000B: "sharedUserId",
    0x0101000E: "enabled",
    0x01010011: "process",
    0x01010012: "taskAffinity",
    0x01010018: "authorities",
    0x0101001B: "grantUriPermissions",
    0x0101001D: "launchMode",
    0x01010024: "value",
    0x01010025: "resource",
    0x01010026: "mimeType",
    0x01010027: "scheme",
    0x01010028: "host",
    0x01010029: "port",
    0x0101002A: "path",
    0x0101002B: "pathPrefix",
    0x0101002C: "pathPattern",
    0x01010281: "glEsVersion",
    0x0101028E: "required",
    0x010104EE: "autoVerify",
    0x01010531: "visibleToInstantApps",
    0x01010599: "foregroundServiceType",
}

#: Its name by resource id if `ATTRIBUTE_IDS` has one, its stated namespace and name, its raw text
#: and its typed value.
Attribute = tuple[str | None, str | None, str | None, str | None, Value]
#: Decodes an element's attributes: all of them if given True, else those of `ESSENTIAL_IDS`.
Attributes = Callable[[bool], Iterable[Attribute]]
#: An element's start: its depth, tag and attributes.
Event = tuple[int, str | None, Attributes]
