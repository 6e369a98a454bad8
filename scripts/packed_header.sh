#!/bin/sh
@MARK@
# A tar archive of Deno and the guard follows this script. The first run unpacks it into a cache.
# Every variable here is named CLAUDE_GUARD_*, so that none can change one of the caller's.

# Every file is there, and none has changed since the stamp. Comparing sizes would take a process.
is_whole() {
  [ -e "$1/stamp" ] && [ -x "$1/deno" ] || return
  for CLAUDE_GUARD_FILE in @FILES@; do
    [ -s "$1/$CLAUDE_GUARD_FILE" ] && [ ! "$1/$CLAUDE_GUARD_FILE" -nt "$1/stamp" ] || return
  done
}

# Notes what this shell and Deno are about to change, for lib/config/executable.ts to put right.
take_notes() {
  @SURVEY@
  export @NOTE@FOUND="$CLAUDE_GUARD_FOUND"
  # One subshell gives the limit and, on Linux, the environment as it was before this shell.
  set -- $(
    ulimit -Sn
    [ -r /proc/$$/environ ] && LC_ALL=C PATH=/usr/bin:/bin exec base64 -w 100000 /proc/$$/environ 2>/dev/null
  )
  export @NOTE@OPEN_FILES="$1"
  while [ $# -gt 1 ]; do
    shift
    export "@NOTE@COPY_$#=$1"
  done
  # Deno cannot start in a folder that has been deleted.
  [ "$PWD" -ef . ] || /bin/pwd -P >/dev/null 2>&1 || {
    export @NOTE@LOST_FOLDER="$(command -p readlink /proc/$$/cwd || echo "${PWD:-/(deleted folder)}")"
    cd /
  }
}

# Becomes the Deno in $CLAUDE_GUARD_RUNTIME.
runtime() {
@HIDE@
  export DENO_DIR="$CLAUDE_GUARD_RUNTIME/cache" DENO_NO_UPDATE_CHECK=1 DENO_NO_PACKAGE_JSON=1
  # Without this, Deno puts a stand-in for node on the PATH of its children.
  export DENO_DISABLE_NODE_SHIM=1
  exec "$CLAUDE_GUARD_RUNTIME/deno" "$@"
}

# The first argument is the name that we were called by.
run_guard() {
  runtime run --quiet --no-config --no-lock --no-npm --no-remote @FLAGS@ "$CLAUDE_GUARD_RUNTIME/main.mjs" "$@"
}

launch() {
  take_notes
  case $* in *'@CR@'*)
    for CLAUDE_GUARD_WORD do shift && set -- "$@" "$CLAUDE_GUARD_WORD."; done
    export @NOTE@DOTTED=1
  esac
  run_guard "$@"
}

CLAUDE_GUARD_RUNTIME=${XDG_CACHE_HOME:-${HOME:-/dev/null}/.cache}/claude-quota-guard/@HASH@
is_whole "$CLAUDE_GUARD_RUNTIME" && launch "$0" "$@"

# The shell reads on from here only when there is no runtime yet.

# Deno saves compiled code only when it has time to spare, which a refused call never gives it.
warm_up() {
  (export CLAUDE_REAL_BIN="$CLAUDE_GUARD_RUNTIME/deno" && run_guard claude --version)
  (run_guard claude-quota-guard --help)
  # Deno's own code for sending an alert is cached in the same way.
  echo 'await fetch("data:,"); await new Promise((done) => setTimeout(done, 20))' |
    (runtime run --no-config @FLAGS@ -)
  # Nor does it ever fold SQLite's log into these caches, and each start would replay it for 2 ms.
  runtime eval --no-config 'import { DatabaseSync } from "node:sqlite";
    for (const path of Deno.args) new DatabaseSync(path).exec("PRAGMA wal_checkpoint(TRUNCATE)");
  ' "$CLAUDE_GUARD_RUNTIME"/cache/*_v2
}

# Puts the runtime in the folder $1 by one rename, so that it is either whole or not there.
unpack() (
  PATH=/usr/bin:/bin:$PATH
  umask 077
  cache=${1%/*}
  # Deno cannot load a file whose path is not UTF-8.
  ! command -v iconv || printf %s "$1" | iconv -f UTF-8 -t UTF-8 || exit
  mkdir -p "$cache" && [ -O "$cache" ] && [ ! -L "$cache" ] && [ -w "$cache" ] || exit
  # Racers give the first a few seconds, so that they do not each fill the disk with a copy.
  tries=0
  until ln -s "$$" "$cache/unpacking" || [ $((tries += 1)) -gt 300 ]; do
    kill -0 "$(readlink "$cache/unpacking")" || rm -f "$cache/unpacking"
    is_whole "$1" && exit
    sleep 0.1
  done
  draft=$cache/draft.$$
  trap 'rm -rf "$draft" "$cache/unpacking"' EXIT
  is_whole "$1" && exit
  for old in "$cache"/draft.*; do kill -0 "${old##*.}" || rm -rf "$old"; done
  find "$cache" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +
  mkdir -p "$draft" && tail -n +@FIRST_LINE@ "$0" | tar -xmof - -C "$draft" || exit
  # If this file was replaced after it started, the archive is another version's.
  [ -d "$draft/@HASH@" ] || exit
  # Written in larger blocks than tar's, it is cached in larger pages: Linux starts it 1.2 ms sooner.
  dd if="$draft/@HASH@/deno" of="$draft/deno" bs=262144 && chmod 700 "$draft/deno" &&
    mv "$draft/deno" "$draft/@HASH@/deno"
  # Or a power cut could leave the stamp beside files that were cut short.
  sync "$draft/@HASH@"/*
  : >"$draft/@HASH@/stamp" && is_whole "$draft/@HASH@" || exit
  [ -d "$1" ] && ! is_whole "$1" && mv "$1" "$draft/damaged"
  mv "$draft/@HASH@" "$cache/"
  (warm_up)
  is_whole "$1"
) </dev/null >/dev/null 2>&1

if ! unpack "$CLAUDE_GUARD_RUNTIME"; then
  CLAUDE_GUARD_RUNTIME=${TMPDIR:-/tmp}/claude-quota-guard-$(command -p id -u)/@HASH@
  if ! unpack "$CLAUDE_GUARD_RUNTIME"; then
    command -p head -n @FIRST_LINE@ "$0" | command -p grep -q @HASH@ || exec "$0" "$@"
    echo "claude-quota-guard: Cannot unpack into ${XDG_CACHE_HOME:-$HOME/.cache} or ${TMPDIR:-/tmp}; free 100 MB there, or set XDG_CACHE_HOME" >&2
    exit 126
  fi
fi
launch "$0" "$@"
