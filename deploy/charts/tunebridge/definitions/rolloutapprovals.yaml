# For the management cluster. Only a FleetTuning with a Manual stage needs it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutapprovals.tunebridge.dev
spec:
  group: tunebridge.dev
  scope: Cluster
  names:
    kind: RolloutApproval
    listKind: RolloutApprovalList
    singular: rolloutapproval
    plural: rolloutapprovals
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Revision
          type: integer
          jsonPath: .spec.revision.number
        - name: Approver
          type: string
          jsonPath: .spec.approver
        - name: Approved
          type: date
          jsonPath: .spec.approvedAt
      schema:
        openAPIV3Schema:
          description: Lets one revision of a FleetTuning into one Manual stage. "tunebridge rollout approve" writes it.
          type: object
          required: [spec]
          x-kubernetes-validations:
            # RBAC can tell stages apart only by the object's name.
            - rule: self.metadata.name == self.spec.fleetTuning.name + '.' + self.spec.stage
              message: its name must be the FleetTuning's name, a dot, and the stage's name
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What was approved, and by whom.
              type: object
              required: [fleetTuning, stage, revision, approver, approvedAt]
              properties:
                fleetTuning:
                  description: It holds for no later FleetTuning of the same name.
                  type: object
                  required: [name, uid]
                  properties:
                    name:
                      description: The FleetTuning's name.
                      type: string
                      maxLength: 253
                    uid:
                      description: Its UID.
                      type: string
                      maxLength: 128
                stage:
                  description: The stage's name.
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                revision:
                  description: It holds only while both fields are those of the FleetTuning's latest revision.
                  type: object
                  required: [id, number]
                  properties:
                    id:
                      description: The hash of the revision's content.
                      type: string
                      maxLength: 64
                    number:
                      description: Its number in the history.
                      type: integer
                      minimum: 1
                approver:
                  description: The user who wrote this spec. The admission policy refuses any other name.
                  type: string
                  minLength: 1
                  maxLength: 512
                approvedAt:
                  description: When, by the approver's clock.
                  type: string
                  format: date-time
                  maxLength: 64
