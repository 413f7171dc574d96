apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: quarterdeck
spec:
  shortDescription: Keep applications off the control plane safely
  description: |
    Says what tainting the control-plane nodes of a self-managed cluster would
    break, now or at the next restart or rollout, and then does it safely.
    Also shows what the cluster survives: the loss of each node and each zone.
  caveats: |
    For kubectl to complete this plugin's commands and flags, run once:
      kubectl quarterdeck link
