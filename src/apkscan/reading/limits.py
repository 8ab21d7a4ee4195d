"""How much of anything one package may hold. docs/packages.md gives these to users."""

from typing import NamedTuple

from apkscan.errors import LimitError

MIB = 1 << 20
GIB = 1 << 30


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, amount: int) -> None:
        if amount > self.most:
            raise LimitError(f"{amount:,} {self.what}; the limit is {self.most:,}")


FILE_BYTES = Limit(16 * GIB, "bytes in the file")
ENTRIES = Limit(500_000, "ZIP entries")
DIRECTORY_BYTES = Limit(96 * MIB, "bytes of ZIP directory")
ENTRY_BYTES = Limit(256 * MIB, "bytes in one entry")
MANIFEST_BYTES = Limit(16 * MIB, "bytes of manifest")
MANIFEST_ELEMENTS = Limit(100_000, "manifest elements")
RECORDS = Limit(500_000, "records in protobuf manifests or a resource table")
PROTO_TABLE_BYTES = Limit(32 * MIB, "bytes of resources.pb")
RESOURCE_BYTES = Limit(512 * MIB, "bytes of resource tables")
DEX_BYTES = Limit(2 * GIB, "bytes of DEX")
DEX_FILES = Limit(5_000, "DEX files")
METHOD_IDS = Limit(30_000_000, "method ids")
API_REFERENCES = Limit(2_000_000, "platform method references")
NAME_BYTES = Limit(128 * MIB, "bytes of names")
SPLITS = Limit(2_000, "splits or modules")
NESTED_BYTES = Limit(16 * GIB, "bytes of nested archives")
NESTED_RATIO = Limit(100, "times inflation of a nested archive")
#: Small archives may compress as well as they like.
NESTED_RATIO_FROM_BYTES = 16 * MIB
XML_DEPTH = Limit(64, "levels of protobuf XML")
LISTING_BYTES = Limit(16 * MIB, "bytes in a bundle's list of splits")
CLASS_DEPTH = Limit(256, "superclasses of one class")
CLASS_LOOK_UPS = Limit(1_000_000, "look-ups of a class or method")
CALL_SITES = Limit(200_000, "call sites")
CLASS_DATA_BYTES = Limit(4 * MIB, "bytes of class data in one DEX file")
ALL_CLASS_DATA_BYTES = Limit(128 * MIB, "bytes of class data")
MAPPING_FRAMES = Limit(300_000, "lines of mapping for the callers' classes")
MAPPING_BYTES = Limit(2 * GIB, "bytes of R8 mapping")
#: No platform name comes near this. A longer manifest string is dropped; a DEX string is cut.
LONGEST_NAME = 1024


class Budget:
    """What one package has used of each limit, over all its entries and splits."""

    def __init__(self) -> None:
        self._spent = dict[Limit, int]()

    def spend(self, limit: Limit, amount: int) -> None:
        if (spent := self._spent.get(limit, 0) + amount) > limit.most:
            limit.check(spent)
        self._spent[limit] = spent

    def take_over(self, other: "Budget") -> bool:
        """Spend all that the other has, or nothing if that would pass a limit."""
        sums = {limit: self._spent.get(limit, 0) + spent for limit, spent in other._spent.items()}
        if fits := all(spent <= limit.most for limit, spent in sums.items()):
            self._spent |= sums
        return fits
