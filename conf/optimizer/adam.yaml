_target_: torch.optim.Adam
lr: ${method.learning_rate}
fused: true
