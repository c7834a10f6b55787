# The first script at delivery: mark the mail with this recipient's own verdict.
require "vnd.dovecot.filter";

# A larger mail, like one that streamnb fails to judge, goes on with the marks that it has.
if size :under 60M {
  filter "streamnb-judge";
}
