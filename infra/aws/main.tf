terraform {
  required_version = ">= 1.11"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }

  # Give the bucket, key and region to `tofu init` with -backend-config.
  backend "s3" {
    encrypt      = true
    use_lockfile = true
  }
}

provider "aws" {
  region = var.region

  default_tags {
    tags = { Application = var.name }
  }
}

output "load_balancer" {
  description = "Point the domain's DNS record at this name."
  value       = aws_lb.api.dns_name
}

output "repository_url" {
  description = "Where images are pushed."
  value       = aws_ecr_repository.images.repository_url
}

output "security_group" {
  description = "A shell in a private subnet with this group can reach the store."
  value       = aws_security_group.tasks.id
}

output "store_url_secret" {
  description = "The secret that holds STEELYARD_REDIS_URL."
  value       = aws_secretsmanager_secret.store_url.name
}
