#!/bin/sh
# Prepares for Debian's cron, and runs a systemd user manager, for the sandbox in $1 until stdin
# ends. It must be the first process of new mount, process and network namespaces. The machine's
# crontabs and cgroups are hidden under empty folders, and so are neither changed nor used.
set -eu
[ $$ = 1 ]
root=$1

for folder in /run /var/spool/cron /etc/cron.d /etc/systemd /sys/fs/cgroup; do
  mount -t tmpfs -o mode=755 none $folder
done
mkdir -p /run/systemd/system /run/pam /etc/systemd/user/service.d
mkdir -m 700 "$XDG_RUNTIME_DIR"
install -d -m 1730 -g crontab /var/spool/cron/crontabs
mount --bind /dev/null /etc/crontab
echo "root:x:0:0::$HOME:/bin/sh" >/run/passwd
mount --bind /run/passwd /etc/passwd
printf '%s required pam_permit.so\n' auth account session >/run/pam/cron
mount --bind /run/pam /etc/pam.d
ip link set lo up
# The same on machines with and without D-Bus.
for unit in dbus.socket dbus.service; do ln -s /dev/null /etc/systemd/user/$unit; done

# Nothing reports an empty cgroup here, so systemd must not wait long for that.
printf '[Manager]\nDefaultTimeoutStopSec=4\n' >/etc/systemd/user.conf
# Lets fake_cgroups.py catch up before systemd sweeps a unit.
printf '[Service]\nExecStop=/bin/sleep 0.5\n' >/etc/systemd/user/service.d/lag.conf
python3 "${0%/*}/fake_cgroups.py" &
until [ -e /sys/fs/cgroup/systemd/init.scope/cgroup.procs ]; do sleep 0.1; done

/lib/systemd/systemd --user --log-target=console >"$root/systemd.log" 2>&1 &
until systemctl --user show --property=Version >/dev/null 2>&1; do sleep 0.1; done
touch "$root/ready"
cat >/dev/null
