# Sourced after common.sh by the scripts that install kreduce from a git repository.
# shellcheck shell=bash

# commit_folder FOLDER MESSAGE: makes it a git repository with one commit.
commit_folder() {
  git -C "$1" init --quiet --initial-branch=main
  git -C "$1" add --all
  git -C "$1" -c user.name=kreduce -c user.email= -c commit.gpgSign=false \
    commit --quiet --no-verify --message="$2"
}

# snapshot FOLDER: makes a repository that holds the checkout's files as they are now.
snapshot() {
  mkdir -- "$1"
  git -C "${root:?}" ls-files -z --cached --others --exclude-standard |
    tar -C "$root" --null --files-from=- --ignore-failed-read -c | tar -C "$1" -x
  commit_folder "$1" Snapshot
}
