"""Components, settings and permissions as AOSP's ParsingPackageUtils takes them."""

import zipfile

import pytest

from apkscan import read_app
from apkscan.model.records import Component, DefinedPermission
from dex_factory import build_dex
from factories import FIXTURES, build_apk, manifest
from xml_factory import Node, Ref, binary_resources, binary_xml, proto_resources, proto_xml
from zip_factory import build_zip

ANDROID = "android.permission."
ACCESSIBILITY = ANDROID + "BIND_ACCESSIBILITY_SERVICE"
SMS = Node("uses-permission", {"name": ANDROID + "SEND_SMS"})
FILTER = Node("intent-filter", {}, [Node("action", {"name": "a.ACTION"})])
NESTED = ("xml-nested-element",)


def apk_of(tree, **files):
    return build_apk(files={"AndroidManifest.xml": binary_xml(tree), **files})


def with_top(*nodes, at=1, **options):
    tree = manifest(**options)
    tree.children[at:at] = nodes
    return apk_of(tree)


def component(kind, *children, **attributes):
    return Node(kind, {"name": "a.B", **attributes}, list(children))


@pytest.mark.parametrize("wrapper", ["uses-feature", "supports-screens", "application"])
def test_permission_inside_another_element_is_requested(wrapper, read):
    app = read(with_top(Node(wrapper, {}, [SMS]), at=9))
    assert (app.permissions, app.anomalies) == ((ANDROID + "SEND_SMS",), NESTED)


def test_service_inside_meta_data_is_declared(read):
    service = component("service", Node("meta-data", {"name": "b"}, [FILTER]))
    app = read(build_apk(components=[Node("meta-data", {"name": "a"}, [service])]))
    assert app.components == (Component("a.B", "service", exported=True),)
    assert (app.intents, app.anomalies) == (("a.ACTION",), NESTED)


def test_queries_and_misplaced_components_add_nothing(read):
    inner = component("activity", component("service", FILTER))
    app = read(with_top(Node("queries", {}, [SMS, component("provider")]), components=[inner]))
    assert app.components == (Component("a.B", "activity", exported=False),)
    assert (app.permissions, app.intents, app.anomalies) == ((), (), ())


@pytest.mark.parametrize(
    ("wrapper", "is_seen"), [("unknown", False), ("queries", False), ("uses-feature", True)]
)
def test_only_the_application_that_android_takes_counts(wrapper, is_seen, read):
    decoy = Node(wrapper, {}, [Node("application", {"debuggable": False})])
    assert ("debuggable" in read(with_top(decoy, debuggable=True)).settings) != is_seen


@pytest.mark.parametrize(
    ("node", "guard"),
    [
        (component("service"), ACCESSIBILITY),
        (component("provider"), ACCESSIBILITY),
        (component("service", permission=""), ""),
        (component("receiver", permission="a.OWN"), "a.OWN"),
        (component("activity-alias"), ""),
    ],
)
def test_the_applications_permission_guards_what_names_none(node, guard, read):
    (found,) = read(build_apk(components=[node], permission=ACCESSIBILITY)).components
    assert found.permission == guard


def test_a_splits_component_takes_the_defaults_of_its_base(read):
    splits = {
        "base.apk": build_apk(permission=ACCESSIBILITY, target=16),
        "split_a.apk": build_apk(split="a", components=[component("provider")]),
    }
    (found,) = read(build_zip(splits)).components
    assert (found.exported, found.permission) == (True, ACCESSIBILITY)


@pytest.mark.parametrize(
    ("node", "target", "exported"),
    [
        (component("provider"), 16, True),
        (component("provider"), 17, False),
        (component("provider", FILTER), 30, False),
        (component("provider", exported=False), 16, False),
        (component("receiver", FILTER), 30, True),
        (component("receiver", Node("intent-filter")), 30, False),
        (component("service", Node("intent-filter")), 30, True),
        (component("activity", Node("meta-data", {"name": "a"})), 30, False),
    ],
)
def test_exported_by_default(node, target, exported, read):
    assert read(build_apk(components=[node], target=target)).components[0].exported is exported


def test_defaults_go_by_the_target_that_is_stated_before_the_application(read):
    tree = manifest(components=[component("provider")])
    tree.children.reverse()
    app = read(apk_of(tree))
    assert (app.target_sdk, app.components[0].exported) == (34, True)
    assert "cleartext" in app.settings


@pytest.mark.parametrize(
    ("attributes", "children", "protection"),
    [
        ({"permission": "a.STRONG"}, [], "signature"),
        ({"permission": "a.WEAK"}, [], "normal"),
        ({"permission": "a.UNDEFINED"}, [], "unknown"),
        ({"permission": ANDROID + "INTERNET"}, [], "normal"),
        ({"permission": ANDROID + "READ_SMS"}, [], "dangerous"),
        ({"permission": ANDROID + "DUMP"}, [], "signature"),
        ({"readPermission": "a.STRONG"}, [], "none"),
        ({"permission": "a.STRONG", "writePermission": "a.WEAK"}, [], "normal"),
        ({"readPermission": "a.STRONG", "writePermission": "a.STRONG"}, [], "signature"),
        ({"permission": "a.STRONG"}, [Node("path-permission", {"permission": "a.WEAK"})], "normal"),
    ],
)
def test_a_provider_is_as_guarded_as_its_weakest_way_in(attributes, children, protection, read):
    defined = [
        Node("permission", {"name": "a.STRONG", "protectionLevel": 0x12}),
        Node("permission", {"name": "a.WEAK"}),
        Node("permission", {"name": ANDROID + "INTERNET", "protectionLevel": 2}),
    ]
    provider = component("provider", *children, exported=True, **attributes)
    (found,) = read(with_top(*defined, components=[provider])).components
    assert (found.protection, found.unguarded) == (protection, protection != "signature")


@pytest.mark.parametrize(
    ("requested", "target", "implied"),
    [
        ("READ_CONTACTS", 15, "POST_NOTIFICATIONS READ_CALL_LOG"),
        ("READ_CONTACTS", 16, "POST_NOTIFICATIONS"),
        ("ACCESS_COARSE_LOCATION", 28, "ACCESS_BACKGROUND_LOCATION POST_NOTIFICATIONS"),
        ("ACCESS_FINE_LOCATION", 29, "ACCESS_COARSE_LOCATION POST_NOTIFICATIONS"),
        ("WRITE_EXTERNAL_STORAGE", 33, "READ_EXTERNAL_STORAGE"),
        ("INTERNET", 33, ""),
    ],
)
def test_implied_permissions_stay_apart_from_the_features(requested, target, implied, read):
    app = read(build_apk(permissions=[ANDROID + requested], target=target))
    assert app.implied_permissions == tuple(ANDROID + name for name in implied.split())
    assert app.permissions == (ANDROID + requested,)


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({}, "backup"),
        ({"allowBackup": False, "debuggable": True, "testOnly": True}, "debuggable test-only"),
        ({"target": 27}, "backup cleartext"),
        ({"target": 27, "usesCleartextTraffic": False}, "backup"),
        ({"target": 28, "usesCleartextTraffic": True}, "backup cleartext"),
        ({"target": 23}, "backup cleartext user-authorities"),
        ({"debuggable": Ref(0x7F010000)}, "backup debuggable"),
    ],
)
def test_settings_have_androids_defaults(options, settings, read):
    assert read(build_apk(**options)).settings == tuple(settings.split())


@pytest.mark.parametrize(
    ("caps", "widest"), [([22], 22), ([22, 28], 28), ([22, None], None), ([0], None)]
)
def test_a_permission_is_capped_only_if_each_request_is(caps, widest, read):
    requests = [
        Node(SMS.tag, SMS.attributes | ({} if cap is None else {"maxSdkVersion": cap}))
        for cap in caps
    ]
    app = read(with_top(*requests, permissions=["a.UNCAPPED"]))
    assert app.permission_caps == (f"{ANDROID}SEND_SMS:{widest}",) * bool(widest)


def anchors(source):
    return Node("trust-anchors", {}, [Node("certificates", {"src": source})])


@pytest.mark.parametrize(
    ("config", "options", "settings"),
    [
        (Node("base-config"), {"usesCleartextTraffic": True}, ""),
        (Node("base-config"), {"usesCleartextTraffic": False, "target": 27}, "cleartext"),
        (Node("base-config", {"cleartextTrafficPermitted": True}), {}, "cleartext"),
        (Node("base-config", {}, [anchors("system")]), {"target": 23}, "cleartext"),
        (Node("base-config", {}, [anchors("user")]), {}, "user-authorities"),
        (Node("base-config", {}, [anchors(Ref(0x7F020000))]), {}, "own-authorities"),
        (Node("debug-overrides", {}, [anchors("user")]), {}, ""),
        (
            Node("debug-overrides", {}, [anchors("user")]),
            {"debuggable": True},
            "debuggable user-authorities",
        ),
    ],
)
def test_network_security_configuration(config, options, settings, read):
    files = {
        "resources.arsc": binary_resources(["res/n.xml"]),
        "res/n.xml": binary_xml(Node("network-security-config", {}, [config])),
    }
    options = options | {"networkSecurityConfig": Ref(0x7F010000), "allowBackup": False}
    app = read(build_apk(files=files, **options))
    assert (app.status, app.settings) == ("ok", tuple(settings.split()))


def test_settings_that_cannot_be_read_are_not_taken_as_safe(read):
    app = read(build_apk(networkSecurityConfig=Ref(0x7F010000)))
    assert (app.status, app.settings) == ("partial", None)
    assert "network security configuration" in app.error


@pytest.mark.parametrize("name", ["inbox.apk", "inbox.aab"])
def test_resources_as_aapt2_writes_them(name):
    app = read_app(FIXTURES / name)
    assert app.settings == (
        "cleartext:printer.example.org",
        "cleartext:proxy.example.org",
        "user-authorities:proxy.example.org",
    )
    # Inbox is exported only from API level 31.
    assert app.components == (
        Component("org.example.inbox.Inbox", "receiver", True),
        Component(
            "org.example.inbox.Quiet", "receiver", True, "org.example.inbox.READ", "signature"
        ),
    )
    assert app.defined_permissions == (DefinedPermission("org.example.inbox.READ", "signature"),)


def test_a_split_refers_to_the_resources_of_its_base(read):
    tree = manifest(split="a", components=[component("service", permission=Ref(0x7F010000))])
    splits = {
        "a.apk": apk_of(tree),
        "z.apk": build_apk(files={"resources.arsc": binary_resources([ACCESSIBILITY])}),
    }
    bundle = {
        "a/manifest/AndroidManifest.xml": proto_xml(tree),
        "a/dex/classes.dex": build_dex(),
        "base/manifest/AndroidManifest.xml": proto_xml(manifest(hasCode=False)),
        "base/resources.pb": proto_resources([ACCESSIBILITY]),
    }
    for entries in (splits, bundle):
        app = read(build_zip(entries))
        assert (app.components[0].permission, app.anomalies) == (ACCESSIBILITY, ())


def test_configuration_is_found_in_an_archive_of_splits(read):
    with zipfile.ZipFile(FIXTURES / "inbox.apk") as source:
        base = build_zip({name: source.read(name) for name in source.namelist()})
    assert read(build_zip({"base.apk": base})).settings == read(base).settings != ()


def test_label_is_the_applications_or_else_the_launchers(read):
    category = Node("category", {"name": "android.intent.category.LAUNCHER"})
    main = Node(
        "activity", {"name": ".Main", "label": "Start"}, [Node("intent-filter", {}, [category])]
    )
    table = {"resources.arsc": binary_resources(["Notes"])}
    assert (
        read(build_apk(label=Ref(0x7F010000), components=[main], files=table)).app_label == "Notes"
    )
    assert (read(build_apk(components=[main])).app_label, read(build_apk()).app_label) == (
        "Start",
        "",
    )


@pytest.mark.parametrize("holder", ["base", "a"])
def test_a_splits_file_provider_has_its_paths_in_the_split_or_the_base(holder, read):
    named = {"name": "android.support.FILE_PROVIDER_PATHS", "resource": Ref(0x7F010000)}
    provider = component("provider", Node("meta-data", named))
    trees = {"base": manifest(), "a": manifest(split="a", components=[provider])}
    paths = Node("paths", {}, [Node("root-path")])
    files = {"resources.arsc": binary_resources(["res/p.xml"]), "res/p.xml": binary_xml(paths)}
    splits = {f"{n}.apk": apk_of(tree, **files if n == holder else {}) for n, tree in trees.items()}
    bundle = {f"{n}/manifest/AndroidManifest.xml": proto_xml(tree) for n, tree in trees.items()}
    bundle[f"{holder}/resources.pb"] = proto_resources(["res/p.xml"])
    bundle[f"{holder}/res/p.xml"] = proto_xml(paths)
    for entries in (splits, bundle):
        assert [folder.is_root for folder in read(build_zip(entries)).shared_folders] == [True]
