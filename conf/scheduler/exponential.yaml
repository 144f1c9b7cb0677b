_target_: torch.optim.lr_scheduler.ExponentialLR
gamma: ${method.learning_rate_decay}
