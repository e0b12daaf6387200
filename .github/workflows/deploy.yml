# Builds an image and rolls it out to AWS. docs/team.md lists what the environment must hold.
name: Deploy

on:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: deploy

jobs:
  deploy:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: production
    permissions:
      contents: read
      id-token: write
    env:
      TF_INPUT: "false"
      TF_VAR_region: ${{ vars.AWS_REGION }}
      TF_VAR_image_tag: ${{ github.sha }}-${{ github.run_number }}-${{ github.run_attempt }}
    defaults:
      run:
        shell: bash
        working-directory: infra/aws
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false
      - name: Build the image
        run: docker build --file ../Dockerfile --tag steelyard ../..
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
      - uses: aws-actions/amazon-ecr-login@v2
      - name: Push it and roll it out
        env:
          STATE_BUCKET: ${{ vars.STATE_BUCKET }}
          TFVARS: ${{ vars.TFVARS }}
          TF_VAR_store_password: ${{ secrets.STORE_PASSWORD }}
        run: |
          printf '%s\n' "$TFVARS" > team.auto.tfvars
          tofu init -backend-config="bucket=$STATE_BUCKET" -backend-config=key=steelyard.tfstate
          tofu apply -auto-approve -target=aws_ecr_repository.images
          image="$(tofu output -raw repository_url):${TF_VAR_image_tag:?}"
          docker tag steelyard "$image"
          docker push "$image"
          tofu apply -auto-approve
