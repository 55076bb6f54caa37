apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: labs.labspawner.io
spec:
  group: labspawner.io
  scope: Namespaced
  names: {kind: Lab, listKind: LabList, plural: labs, singular: lab}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Tenant, type: string, jsonPath: .spec.tenant}
        - {name: Size, type: string, jsonPath: .spec.size}
        - {name: CPU, type: string, jsonPath: .status.budget.cpu}
        - {name: Memory, type: string, jsonPath: .status.budget.memory}
        - {name: VRAM, type: string, jsonPath: .status.budget.vram}
        - {name: Disk, type: string, jsonPath: .status.budget.disk}
        - {name: Suspended, type: boolean, jsonPath: .spec.suspended, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Namespace, type: string, jsonPath: .status.namespace, priority: 1}
        - {name: Problem, type: string, jsonPath: .status.problem.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: A project's budget and members. Deleting it leaves the lab's volumes alone.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 30
                  pattern: ^[a-z][a-z0-9]*(-[a-z0-9]+)*$
            spec:
              type: object
              properties:
                tenant:
                  type: string
                  default: default
                size:
                  description: A size from the hub's table. With resources, it is only their name.
                  type: string
                resources:
                  description: The budget. A bare number is cores or MiB.
                  type: object
                  required: [cpu, memory, disk]
                  properties:
                    cpu: {x-kubernetes-int-or-string: true}
                    memory: {x-kubernetes-int-or-string: true}
                    vram: {x-kubernetes-int-or-string: true}
                    disk: {x-kubernetes-int-or-string: true}
                suspended:
                  description: While true, nothing runs in the lab. Its files are kept.
                  type: boolean
                suspensionReason: {type: string, maxLength: 255}
                ends:
                  description: A date or a time, after which nothing runs in the lab.
                  type: string
                endIsFixed:
                  description: Whether only an administrator can put the end off.
                  type: boolean
                defaults:
                  description: Launch options, for what a launch leaves open.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                memberLimit:
                  description: The most that each member who is not an owner can hold.
                  type: object
                  properties:
                    cpu: {x-kubernetes-int-or-string: true}
                    memory: {x-kubernetes-int-or-string: true}
                    vram: {x-kubernetes-int-or-string: true}
                    disk: {x-kubernetes-int-or-string: true}
                    running: {type: integer}
                boost:
                  description: A larger budget or a higher priority, for a while.
                  type: object
                  required: [until]
                  properties:
                    until: {type: string}
                    priority: {type: integer}
                    resources:
                      type: object
                      additionalProperties: {x-kubernetes-int-or-string: true}
                invitations:
                  type: array
                  items:
                    type: object
                    required: [id, digest, role, expires]
                    properties:
                      id: {type: string}
                      digest: {type: string}
                      role: {type: string, enum: [editor, launcher, viewer]}
                      expires: {type: string}
                members:
                  type: array
                  maxItems: 2000
                  items:
                    type: object
                    required: [role]
                    oneOf:
                      - required: [user]
                      - required: [group]
                    properties:
                      user: {type: string, minLength: 1}
                      group: {type: string, minLength: 1}
                      role: {type: string, enum: [owner, editor, launcher, viewer]}
                      ends: {type: string}
            status:
              description: Written by the hub.
              type: object
              properties:
                state: {type: string}
                namespace: {type: string}
                budget:
                  type: object
                  additionalProperties: {type: string}
                problem:
                  type: object
                  properties:
                    code: {type: string}
                    message: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: waiters.labspawner.io
spec:
  group: labspawner.io
  scope: Namespaced
  names: {kind: Waiter, listKind: WaiterList, plural: waiters, singular: waiter}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: User, type: string, jsonPath: .spec.user}
        - {name: Notebook, type: string, jsonPath: .spec.notebook}
        - {name: Lab, type: string, jsonPath: .spec.options.lab}
        - {name: Since, type: date, jsonPath: .spec.since}
      schema:
        openAPIV3Schema:
          description: A notebook in the waitlist. The hub writes these.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [user, notebook, labId, since, options]
              properties:
                user: {type: string}
                notebook: {type: string}
                labId: {type: string}
                since: {type: string, format: date-time}
                options: {type: object, x-kubernetes-preserve-unknown-fields: true}
                hours:
                  type: object
                  additionalProperties: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: maintenances.labspawner.io
spec:
  group: labspawner.io
  scope: Namespaced
  names: {kind: Maintenance, listKind: MaintenanceList, plural: maintenances, singular: maintenance}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Deadline, type: string, jsonPath: .spec.deadline}
        - {name: Reason, type: string, jsonPath: .spec.reason}
      schema:
        openAPIV3Schema:
          description: The hub starts nothing on the node of this name, and empties it at the deadline.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [deadline]
              properties:
                deadline: {type: string, format: date-time}
                reason: {type: string, maxLength: 255}
                cordoned:
                  description: Whether the hub cordoned the node, and so is to uncordon it.
                  type: boolean
