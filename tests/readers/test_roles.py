import pytest

from streamnb.readers.folder_flags import folder_role

ROLES = {
    "junk": [
        ".Junk",
        ".INBOX.Spam",
        "JUNK E-MAIL",
        ".Junk.2024",
        "Junk/Sent",
        ".Courrier ind&AOk-sirable",
        ".&BCEEPwQwBDw-",
        ".&j,dg0TDhMPww6w-",
    ],
    "trash": [".Trash.Junk", "Deleted Items/Work", ".Gel&APY-schte Elemente", "Trash.sbd", "Lixo"],
    "sent": [".Sent", "sent-mail", ".Archive.Sent", "[Gmail]/Sent Mail", ".&AMk-l&AOk-ments envoy&AOk-s"],
    "drafts": [".INBOX.Drafts", ".Entw&APw-rfe", "Entwu\u0308rfe", "Черновики"],
    None: ["", ".", "INBOX", ".Archive.2024", "Not spam", "Junkers", "R&-D", "&A-", "&2AA-", "\udcff"],
}


@pytest.mark.parametrize(("name", "role"), [(name, role) for role, names in ROLES.items() for name in names])
def test_a_folder_has_the_role_that_its_name_gives(name, role):
    assert folder_role(name) == role
