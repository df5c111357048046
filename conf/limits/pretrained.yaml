# @package _global_
# Any recipe serves a published model, less what would train it or change its answers.
fusion: false
refit: false
