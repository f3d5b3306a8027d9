# For hosted clusters that have no Profile CRD. It accepts the same objects as the Node Tuning Operator's, so do not
# apply it over that one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: profiles.tuned.openshift.io
spec:
  group: tuned.openshift.io
  scope: Namespaced
  names:
    kind: Profile
    listKind: ProfileList
    singular: profile
    plural: profiles
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Tuned
          type: string
          jsonPath: .spec.config.tunedProfile
        - name: Applied
          type: string
          jsonPath: .status.conditions[?(@.type=="Applied")].status
        - name: Degraded
          type: string
          jsonPath: .status.conditions[?(@.type=="Degraded")].status
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Applied")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: The tuning chosen for the node of the same name, and how far the node has got with it.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What the node should run.
              type: object
              required: [config]
              properties:
                config:
                  description: The winning recommendation, and the daemon settings that came with it.
                  type: object
                  required: [tunedProfile]
                  properties:
                    tunedProfile:
                      description: The name of the chosen profile.
                      type: string
                    providerName:
                      description: The node's cloud, which is the part of its providerID before "://".
                      type: string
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
                profile:
                  description: The profiles that the node can draw on, copied from its Tuneds.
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
            status:
              description: What the node reports.
              type: object
              required: [tunedProfile]
              properties:
                tunedProfile:
                  description: The name of the profile that the node runs now.
                  type: string
                observedGeneration:
                  description: The generation of the spec that this report is about.
                  type: integer
                  format: int64
                conditions:
                  description: Findings about the node's tuning, such as Applied and Degraded.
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
