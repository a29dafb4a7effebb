"""Any policy's gain over the baseline, with its error. An evaluator never proposes a policy."""
