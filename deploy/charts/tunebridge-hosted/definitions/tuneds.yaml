# For hosted clusters that have no Tuned CRD. It accepts the same objects as the Node Tuning Operator's, so do not
# apply it over that one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tuneds.tuned.openshift.io
spec:
  group: tuned.openshift.io
  scope: Namespaced
  names:
    kind: Tuned
    listKind: TunedList
    singular: tuned
    plural: tuneds
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Valid
          type: string
          jsonPath: .status.conditions[?(@.type=="Valid")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Kernel tuning, written as TuneD profiles, and the nodes that each profile is meant for.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: The tuning that is wanted.
              type: object
              properties:
                managementState:
                  description: Tells the Node Tuning Operator, where it runs, whether to look after its daemons.
                  type: string
                  pattern: ^(Force|Managed|Removed|Unmanaged)$
                profile:
                  description: The profiles that this object defines.
                  type: array
                  items:
                    type: object
                    required: [name, data]
                    properties:
                      name:
                        description: What recommendations and include= lines call this profile.
                        type: string
                        minLength: 1
                      data:
                        description: The profile's text, as it would stand in a tuned.conf.
                        type: string
                recommend:
                  description: Which node gets which profile. Of the entries that fit a node, one wins.
                  type: array
                  items:
                    type: object
                    required: [profile, priority]
                    properties:
                      profile:
                        description: The profile that a node gets when this entry wins.
                        type: string
                        minLength: 1
                      priority:
                        description: The entry with the lowest number wins.
                        type: integer
                        format: int64
                        minimum: 0
                      match:
                        description: Label tests, of which a node must pass at least one.
                        type: array
                        items:
                          type: object
                          required: [label]
                          properties:
                            label:
                              description: The key to look for.
                              type: string
                            value:
                              description: What the label must equal. Leave it out to allow anything.
                              type: string
                            type:
                              description: Whether to look at the node itself (the default) or at the pods on it.
                              type: string
                              enum: [node, pod]
                            match:
                              description: >-
                                Further tests of the same shape, of which one must pass as well. A schema cannot
                                refer to itself, so the server does not check them.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                      machineConfigLabels:
                        description: On OpenShift, picks the nodes of the MachineConfigPools that select these labels.
                        type: object
                        additionalProperties:
                          type: string
                      operand:
                        description: Settings for the daemon on the nodes where this entry wins.
                        type: object
                        properties:
                          debug:
                            description: Makes TuneD write debug logs.
                            type: boolean
                          verbosity:
                            description: How much the daemon logs; higher is more.
                            type: integer
                          tunedConfig:
                            description: TuneD's own settings, which belong to no profile.
                            type: object
                            properties:
                              reapply_sysctl:
                                description: Lets the host's sysctl.d files override the profile.
                                type: boolean
            status:
              description: What the consumer of this object made of it.
              type: object
              properties:
                conditions:
                  description: Findings about this object, such as Valid.
                  type: array
                  items:
                    type: object
                    required: [type, status, lastTransitionTime]
                    properties:
                      type:
                        description: What the condition is about.
                        type: string
                      status:
                        description: Whether it holds, as "True", "False" or "Unknown".
                        type: string
                      reason:
                        description: A single word for the cause, which scripts can match.
                        type: string
                      message:
                        description: The cause, spelt out for people.
                        type: string
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                        format: date-time
