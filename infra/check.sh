#!/usr/bin/env bash
# Checks the compose file, the Terraform and the workflows. It builds and deploys nothing.
#
#   micromamba create -y -p TOOLS -c conda-forge \
#     docker-compose opentofu terraform-provider-aws actionlint shellcheck
#   infra/check.sh TOOLS
set -euo pipefail

tools=$(cd "${1:?Name the folder that holds the tools.}" && pwd)
export PATH="$tools/bin:$PATH"
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

docker-compose --file infra/compose.yml config --quiet
actionlint
tofu fmt -check -diff infra/aws
# In a copy, since `init` would write a lock file for this machine's build of the provider.
cp infra/aws/*.tf "$scratch"
cd "$scratch"
sed -i.old 's|"hashicorp/aws"|"registry.terraform.io/hashicorp/aws"|' main.tf
tofu init -backend=false -plugin-dir="$tools/plugins" >/dev/null
tofu validate
