# @package _global_
scheduler: null
