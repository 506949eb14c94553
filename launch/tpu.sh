#!/usr/bin/env bash
# Runs deper on a Cloud TPU slice. What happens on each worker is in tpu_worker.sh.
set -euo pipefail

usage() {
  cat <<'END'
usage: launch/tpu.sh VERB NAME --zone ZONE [--project ID] [--dry-run] [options]

  create   --type TYPE [--spot] [--runtime VERSION]   a type is such as v5litepod-8 or v6e-64
  status                      prints the slice's state
  install                     puts this checkout on every worker, and HF_TOKEN if it is set
  run      -- ARGUMENT ...    starts `deper ARGUMENT ...` on every worker, and returns
  logs     [--worker N] [--lines N] [--follow]
  stop                        makes the run save and end
  delete   [--yes]            asks for the name again, unless --yes is given

--dry-run prints the gcloud commands and runs none.
--queued makes create, status and delete use a queued resource of the same name.
`run` passes on a DEPER_CACHE that begins with gs://.
END
}

say() { printf '%s\n' "$*" >&2; }
fail() { say "tpu.sh: $*"; exit 2; }

# The words, written so that any shell reads the same words back.
quoted() {
  local word line='' plain='^[A-Za-z0-9_./:=@%+-]+$' quote="'\\''"
  for word; do
    [[ $word =~ $plain ]] || word="'${word//\'/$quote}'"
    line+="${line:+ }$word"
  done
  printf '%s' "$line"
}

tpus() {
  local command=(gcloud compute tpus "$@" "--zone=$zone" ${project:+"--project=$project"})
  if [[ $dry_run ]]; then printf '%s\n' "$(quoted "${command[@]}")"; else "${command[@]}"; fi
}

on_workers() { tpus tpu-vm ssh "$name" "--worker=$worker" "--command=$(quoted "$@")"; }

create() {
  [[ $type ]] || fail "create needs --type, such as v5litepod-8 or v6e-64."
  type=${type/#v5e-/v5litepod-}
  if [[ ! $runtime ]]; then
    case $type in
      v[234]-*) runtime=tpu-ubuntu2204-base ;;
      v5litepod-*) runtime=v2-alpha-tpuv5-lite ;;
      v5p-*) runtime=v2-alpha-tpuv5 ;;
      v6e-*) runtime=v2-alpha-tpuv6e ;;
      *) fail "no runtime version is known for $type. Give one with --runtime." ;;
    esac
  fi
  say "To create: the ${spot:+spot }$type TPU $place. It is billed until you delete it."
  local version=("--version=$runtime")
  [[ ! $queued ]] || version=("--runtime-version=$runtime" "--node-id=$name")
  tpus "$resource" create "$name" "--accelerator-type=$type" "${version[@]}" ${spot:+--spot} \
    --scopes=https://www.googleapis.com/auth/cloud-platform
}

install() {
  local root
  root=$(cd "$(dirname "$0")/.." && pwd)
  scratch=$(mktemp -d)
  trap 'rm -r "$scratch"' EXIT
  local files=("$root/launch/tpu_worker.sh" "$scratch/deper-jax.tar.gz")
  COPYFILE_DISABLE=1 tar -czf "${files[1]}" -C "$root" --exclude=__pycache__ \
    setup.py README.md LICENSE deper_jax configs
  if [[ ${HF_TOKEN:-} ]]; then # In a file, since others can read a command line.
    say "HF_TOKEN goes to every worker, in ~/.deper-token."
    (umask 077 && printf '%s' "$HF_TOKEN" >"$scratch/.deper-token")
    files+=("$scratch/.deper-token")
  fi
  tpus tpu-vm scp "${files[@]}" "$name:" --worker=all
  on_workers bash tpu_worker.sh install
}

run() {
  (($#)) || fail "run needs deper's arguments after --, as in: -- train --config NAME ..."
  local cache=''
  [[ ${DEPER_CACHE:-} != gs://* ]] || cache=$DEPER_CACHE
  if [[ $1 == train && " $* " != *" --workdir"[\ =]gs://* ]]; then
    say "The workdir is not on gs://, so the run will be lost with the TPU."
  fi
  on_workers ${cache:+env "DEPER_CACHE=$cache"} bash tpu_worker.sh start "$@"
}

delete() {
  say "To delete: the TPU $place, with all that is on its disks."
  if [[ ! $yes && ! $dry_run ]]; then
    local answer=''
    read -r -p "Type its name to go on: " answer || true
    [[ $answer == "$name" ]] || fail "nothing was deleted. Type $name when asked, or pass --yes."
  fi
  tpus "$resource" delete "$name" --quiet ${queued:+--force} # That takes its TPU with it.
}

verb=${1:-}
case $verb in
  -h | --help) usage && exit ;;
  create) own='--type --spot --runtime --queued' ;;
  status) own='--queued' ;;
  install | stop) own='' ;;
  run) own='--' ;;
  logs) own='--worker --lines --follow' ;;
  delete) own='--yes --queued' ;;
  *) usage >&2 && exit 2 ;;
esac
shift

name='' zone='' project='' dry_run='' type='' spot='' runtime='' follow='' yes='' queued=''
worker=all lines=20
while (($#)); do
  word=$1 option=${1%%=*}
  shift
  case $word in
    -h | --help) usage && exit ;;
    -*) [[ " --zone --project --dry-run $own " == *" $option "* ]] ||
      fail "$verb has no option $option. See --help." ;;
  esac
  case $word in
    --) break ;;
    --dry-run) dry_run=1 ;;
    --spot | --follow | --yes | --queued) printf -v "${word#--}" 1 ;;
    --=* | --dry-run=* | --spot=* | --follow=* | --yes=* | --queued=*) fail "$option takes no value." ;;
    --*=?*) printf -v "${option#--}" %s "${word#*=}" ;;
    --*)
      [[ $word == "$option" && ${1:--} != -* ]] || fail "$option needs a value."
      printf -v "${option#--}" %s "$1"
      shift
      ;;
    *)
      [[ ! $name ]] || fail "one TPU at a time, but got $name and $word. deper's arguments follow --."
      name=$word
      ;;
  esac
done

[[ $name =~ ^[a-z]([a-z0-9-]*[a-z0-9])?$ ]] ||
  fail "$verb needs the TPU's name, of small letters, digits and hyphens${name:+, not $name}."
[[ $zone ]] || fail "$verb needs --zone, such as us-west4-a."
[[ $dry_run ]] || command -v gcloud >/dev/null ||
  fail "gcloud is not on the PATH. Install the Google Cloud CLI, or pass --dry-run."
resource='tpu-vm'
[[ ! $queued ]] || resource='queued-resources'
place="$name in $zone of ${project:-the default project}"

# shellcheck disable=SC2128 # ShellCheck takes `lines` for Bats' array of that name.
case $verb in
  create) create ;;
  status) tpus "$resource" describe "$name" "--format=value(state${queued:+.state})" ;;
  install) install ;;
  run) run "$@" ;;
  logs) on_workers bash tpu_worker.sh logs -n "$lines" ${follow:+-F} ;;
  stop) on_workers bash tpu_worker.sh stop ;;
  delete) delete ;;
esac
