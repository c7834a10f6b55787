#!/bin/sh
# Install the mail servers and clients that these tests run, and start none of them.
# For a throw-away Debian machine, as root: it replaces the machine's own mail server.
set -eu
export DEBIAN_FRONTEND=noninteractive
install_packages() { apt-get install -y -qq --no-install-recommends "$@" >/dev/null; }

if [ ! -e /usr/sbin/policy-rc.d ]; then
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
    trap 'rm /usr/sbin/policy-rc.d' EXIT
fi

apt-get update -qq
# Exim and Postfix conflict as packages. Exim's user and libraries stay when Postfix displaces it.
if [ ! -x /usr/local/sbin/exim4 ]; then
    install_packages exim4-daemon-heavy
    install -m 755 /usr/sbin/exim4 /usr/local/sbin/exim4
fi
echo 'postfix postfix/main_mailer_type select No configuration' | debconf-set-selections
install_packages postfix spamc spamass-milter dovecot-imapd dovecot-lmtpd dovecot-sieve procmail maildrop rspamd
command -v systemd-analyze >/dev/null || install_packages systemd
