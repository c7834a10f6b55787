"""All that release 1.0 reads of batches and requests. It is never extended.

That release ignores a field that it does not know, and would then learn something else than the other
replicas. So a record that does not fit these types says that it is of a later format, at which 1.0 stops.
"""

from typing import Any

import msgspec


class _Closed(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    pass


class _Entry(_Closed, tag_field="type", tag=str.lower):
    pass


def _closed(name: str, names: str, base: type[_Closed] = _Closed, **nested: Any) -> Any:
    """A type with these optional fields and no others. Only those that are `nested` are looked into."""
    fields = dict.fromkeys(names.split(), msgspec.Raw) | nested
    return msgspec.defstruct(name, [(field, kind, None) for field, kind in fields.items()], bases=(base,))


_Document = _closed("Document", "text subject sender headers markup links attachments hidden features")
_Order = _closed("Revoke", "origin source since id", _Entry) | _closed("Rebuild", "origin", _Entry)
# A label's `scored` and a batch's `refusals`, `waves` and `revised` came later, but they change no model.
_AnyEntry = (
    _closed("Label", "origin id label source time weight auto scored", _Entry, document=_Document)
    | _closed("Forget", "origin id auto", _Entry)
    | _closed("Arrival", "origin id", _Entry, document=_Document)
    | _closed("Expire", "origin before", _Entry)
    | _Order
)
Record = _closed(
    "Record",
    "id text raw_b64 subject sender features label source weight auto forget labelled_at",
    parsed_mail=_Document,
)
_Item = _closed("Item", "origin ticket", record=Record, order=_Order)
Batch = _closed("Batch", "version settings ticket tickets refusals waves revised", entries=list[_AnyEntry])  # type: ignore[valid-type]
Request = _closed("Request", "version", items=list[_Item])  # type: ignore[valid-type]


def fits(data: bytes, kind: Any) -> bool:
    try:
        msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError:
        return False
    return True
