# When a user puts mail into a folder: report a move into Junk as spam, and one out of it as good mail.
require ["copy", "environment", "imapsieve", "special-use", "variables"];
require ["vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

if environment :matches "vnd.dovecot.mailbox-from" "*" {
  set "from" "${1}";
}
if environment :matches "vnd.dovecot.mailbox-to" "*" {
  set "to" "${1}";
}

if anyof (specialuse_exists "${to}" "\\Junk", string :is "${to}" "Junk") {
  pipe :copy "streamnb-teach" "spam";
} elsif anyof (
  specialuse_exists "${to}" "\\Trash",
  string :is "${to}" ["Trash", "Deleted Items", "Deleted Messages"]
) {
  stop;
} elsif anyof (specialuse_exists "${from}" "\\Junk", string :is "${from}" "Junk") {
  pipe :copy "streamnb-teach" "ham";
}
