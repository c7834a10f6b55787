# After the site's own scripts and before the user's: file what streamnb or an earlier filter calls spam.
require ["fileinto", "mailbox", "special-use"];

# In a trial streamnb writes no X-Spam-Status, so this files nothing.
if allof (
  header :contains "X-Spam-Status" "tests=STREAMNB_",
  header :is ["X-Spam-Flag", "X-Spam"] "yes"
) {
  fileinto :specialuse "\\Junk" :create "Junk";
}
