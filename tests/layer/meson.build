layer_modes = ['strict', 'discrete', 'intel', 'arm', 'arm-1.0', 'khr', 'qcom']
