# RQ and Steelyard's scripts touch several keys at once, which cluster mode refuses. So this is
# one primary with a replica in another zone.
resource "aws_elasticache_replication_group" "store" {
  replication_group_id       = var.name
  description                = "Verdicts, trust, reviews and queues"
  engine                     = "valkey"
  engine_version             = "8.0"
  node_type                  = var.store_node_type
  cluster_mode               = "disabled"
  num_cache_clusters         = 2
  automatic_failover_enabled = true
  multi_az_enabled           = true
  parameter_group_name       = aws_elasticache_parameter_group.store.name
  subnet_group_name          = aws_elasticache_subnet_group.store.name
  security_group_ids         = [aws_security_group.store.id]
  user_group_ids             = [aws_elasticache_user_group.store.user_group_id]
  at_rest_encryption_enabled = true
  transit_encryption_enabled = true
  snapshot_retention_limit   = 35
  final_snapshot_identifier  = "${var.name}-final"

  lifecycle {
    prevent_destroy = true
  }
}

resource "aws_elasticache_parameter_group" "store" {
  name   = var.name
  family = "valkey8"

  parameter {
    name  = "maxmemory-policy"
    value = "noeviction"
  }
}

resource "aws_elasticache_subnet_group" "store" {
  name       = var.name
  subnet_ids = var.private_subnet_ids
}

resource "aws_elasticache_user" "store" {
  user_id              = var.name
  user_name            = var.name
  engine               = "valkey"
  access_string        = "on ~* &* +@all"
  passwords_wo         = var.store_password
  passwords_wo_version = var.store_password_version
}

resource "aws_elasticache_user_group" "store" {
  user_group_id = var.name
  engine        = "valkey"
  user_ids      = [aws_elasticache_user.store.user_id]
}

resource "aws_secretsmanager_secret" "store_url" {
  name_prefix = "${var.name}-store-url-"
}

resource "aws_secretsmanager_secret_version" "store_url" {
  secret_id = aws_secretsmanager_secret.store_url.id
  secret_string_wo = format(
    "rediss://%s:%s@%s:6379/0",
    aws_elasticache_user.store.user_name,
    var.store_password,
    aws_elasticache_replication_group.store.primary_endpoint_address,
  )
  secret_string_wo_version = var.store_password_version
}
