# Your own: reward.components.NAME.fn=file.py:function, with reward.components.NAME.weight if it is not 1.
components: {}
