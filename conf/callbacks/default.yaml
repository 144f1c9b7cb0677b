# Each entry is a Lightning callback. Those that are part of a method, such as the averaging of slices, are always on.
gpu_load:
  _target_: hierembed.training.callbacks.speed.GpuLoad
