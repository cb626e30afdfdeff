# Any field of TRL's GRPOConfig, under its own name. What is set here wins over the model's recipe.
max_steps: ${oc.select:model.recipe.max_steps,100}
save_steps: ${oc.select:model.recipe.save_steps,null}
lr_scheduler_type: constant
logging_steps: 1
report_to: none # tensorboard, wandb and so on; they get hackrun's curves and alarms too
