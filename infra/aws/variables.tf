variable "name" {
  description = "What every resource is named after."
  type        = string
  default     = "steelyard"
}

variable "region" {
  type = string
}

variable "vpc_id" {
  type = string
}

variable "public_subnet_ids" {
  description = "For the load balancer, in at least two availability zones."
  type        = list(string)
}

variable "private_subnet_ids" {
  description = "For the tasks and the store, in at least two zones, with a NAT gateway."
  type        = list(string)
}

variable "allowed_cidrs" {
  description = "Who can reach the load balancer. Add GitHub's hook ranges to get webhooks."
  type        = list(string)
}

variable "domain" {
  description = "The name that the team opens, such as steelyard.example.com."
  type        = string
}

variable "certificate_arn" {
  description = "An ACM certificate for the domain."
  type        = string
}

variable "image_tag" {
  description = "The tag of the image to run."
  type        = string
}

variable "store_password" {
  description = "The store's password. It is kept out of the state file."
  type        = string
  sensitive   = true
  ephemeral   = true

  validation {
    condition     = can(regex("^[A-Za-z0-9]{32,128}$", var.store_password))
    error_message = "Use 32 to 128 letters and digits, such as the output of `openssl rand -hex 32`."
  }
}

variable "store_password_version" {
  description = "Raise it when the password changes."
  type        = number
  default     = 1
}

variable "store_node_type" {
  type    = string
  default = "cache.t4g.small"
}

variable "environment" {
  description = "Settings that are no secret, such as STEELYARD_PROVIDER and STEELYARD_MODEL."
  type        = map(string)
  default     = {}
}

variable "secret_arns" {
  description = "Secrets Manager secrets by variable name, such as OPENAI_API_KEY and GITHUB_TOKEN."
  type        = map(string)
  default     = {}
}

variable "api_count" {
  type    = number
  default = 2
}

variable "worker_count" {
  type    = number
  default = 2
}
