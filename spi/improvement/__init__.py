"""The offline job: propose policies, then certify one."""
