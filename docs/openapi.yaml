openapi: 3.1.0
info:
  title: labspawner
  version: '1'
  description: Labs for JupyterHub. Fields and routes may be added. api.md explains them.
servers:
- {url: /hub/api}
security:
- {token: []}
paths:
  /labs:
    get:
      summary: The caller's labs, or all for an admin
      parameters:
      - {$ref: '#/components/parameters/searchQuery'}
      - {$ref: '#/components/parameters/offsetQuery'}
      - {$ref: '#/components/parameters/limitQuery'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: '#/components/schemas/Lab'}}
                  _pagination: {type: object}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Create a lab
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - {$ref: '#/components/schemas/Sizing'}
              - type: object
                required: [name]
                properties: {name: {type: string}, tenant: {type: string}, owner: {type: string}}
      responses:
        '201':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    get:
      summary: A lab
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
    patch:
      summary: Resize it, or for an admin, move it to a tenant
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - {$ref: '#/components/schemas/Sizing'}
              - type: object
                required: [tenant]
                properties: {tenant: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Delete it with its volumes
      parameters:
      - {$ref: '#/components/parameters/confirmQuery'}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                type: object
                required: [name, state]
                properties: {name: {type: string}, state: {type: string}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/restore:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    post:
      summary: Restore a lost Lab object
      responses:
        '201':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/suspension:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    put:
      summary: Suspend it
      requestBody:
        content:
          application/json: {schema: {type: object, properties: {reason: {type: string}}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Lift its suspension
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/members:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    get:
      summary: Its users and groups
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Member'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/members/{user}:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/user'}
    put:
      summary: Give a user a role
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [role]
              properties: {role: {$ref: '#/components/schemas/Role'}, ends: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Remove a user
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
  /labs/{lab}/groups/{group}:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/group'}
    put:
      summary: Give a group a role
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [role]
              properties: {role: {$ref: '#/components/schemas/Role'}, ends: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Remove a group
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
  /labs/{lab}/volumes:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    get:
      summary: Its volumes
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Create a data volume
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, size]
              properties:
                name: {type: string}
                size: {$ref: '#/components/schemas/Amount'}
                storage_class: {type: string}
      responses:
        '201':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/volumes/{name}:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/name'}
    get:
      summary: A volume
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Refusal'}
    patch:
      summary: Grow, lock or reattach it
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                size: {$ref: '#/components/schemas/Amount'}
                read_only: {type: boolean}
                user: {type: string}
                notebook: {type: string}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Delete it
      parameters:
      - {$ref: '#/components/parameters/confirmQuery'}
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
  /labs/{lab}/check:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    post:
      summary: Would this launch fit?
      parameters:
      - {$ref: '#/components/parameters/userQuery'}
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Launch'}}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Verdict'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/stop:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    post:
      summary: Stop every notebook
      responses:
        '202':
          description: Accepted
          content: {application/json: {schema: {type: object}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/notebooks:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    get:
      summary: Its notebooks
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Notebook'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Launch a notebook
      parameters:
      - {$ref: '#/components/parameters/userQuery'}
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Launch'}}}}
      responses:
        '202':
          description: Accepted
          content: {application/json: {schema: {$ref: '#/components/schemas/Notebook'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/notebooks/{user}/{name}:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/user'}
    - {$ref: '#/components/parameters/name'}
    delete:
      summary: Stop it, or cancel its start
      responses:
        '202':
          description: Accepted
          content: {application/json: {schema: {$ref: '#/components/schemas/Notebook'}}}
        default: {$ref: '#/components/responses/Refusal'}
    patch:
      summary: Replace a stopped notebook's options
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/LaunchOptions'}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Notebook'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/notebooks/{user}/{name}/remove:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/user'}
    - {$ref: '#/components/parameters/name'}
    post:
      summary: Delete a stopped notebook
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [workspace]
              properties: {workspace: {enum: [keep, delete]}, confirm: {type: string}}
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
  /labs/{lab}/notebooks/{user}/{name}/share:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/user'}
    - {$ref: '#/components/parameters/name'}
    put:
      summary: Open it to the lab
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Notebook'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Close it to the lab
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Notebook'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/activity:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    get:
      summary: Its events, latest first
      parameters:
      - {$ref: '#/components/parameters/offsetQuery'}
      - {$ref: '#/components/parameters/limitQuery'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Event'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-workspaces:
    get:
      summary: The caller's workspaces
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [lab, name, label, size, kept_until]
                      properties:
                        lab: {type: string}
                        name: {type: string}
                        label: {type: string}
                        size: {type: number}
                        kept_until: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-workspaces/{lab}/{name}:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/name'}
    delete:
      summary: Delete one
      parameters:
      - {$ref: '#/components/parameters/confirmQuery'}
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
  /lab-workspaces/{lab}/{name}/archive:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/name'}
    get:
      summary: Its files
      responses:
        '200': {description: Done, content: {application/gzip: {}}}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/audit:
    get:
      summary: Every event
      parameters:
      - {$ref: '#/components/parameters/labQuery'}
      - {$ref: '#/components/parameters/actorQuery'}
      - {$ref: '#/components/parameters/actionQuery'}
      - {$ref: '#/components/parameters/offsetQuery'}
      - {$ref: '#/components/parameters/limitQuery'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Event'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/capacity:
    get:
      summary: Tenants, nodes and cards
      parameters:
      - {$ref: '#/components/parameters/offsetQuery'}
      - {$ref: '#/components/parameters/limitQuery'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Capacity'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/ask:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    post:
      summary: Tell those who hold what a launch needs that you are waiting
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Launch'}}}}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                type: object
                required: [told, told_earlier, message]
                properties:
                  told: {type: array, items: {type: string}}
                  told_earlier: {type: array, items: {type: string}}
                  message: {type: string}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    get:
      summary: Its jobs, the latest first
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Job'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Submit a job
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Submission'}}}
      responses:
        '202':
          description: Accepted
          content: {application/json: {schema: {$ref: '#/components/schemas/Job'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs/{name}:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/name'}
    get:
      summary: A job
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Job'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Cancel it
      responses:
        '202':
          description: Accepted
          content: {application/json: {schema: {$ref: '#/components/schemas/Job'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs/{name}/again:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/name'}
    post:
      summary: Run it again
      responses:
        '202':
          description: Accepted
          content: {application/json: {schema: {$ref: '#/components/schemas/Job'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs/{name}/logs:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/name'}
    get:
      summary: The end of its output
      responses:
        '200': {description: Done, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/usage:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    get:
      summary: Its usage
      parameters:
      - {$ref: '#/components/parameters/byQuery'}
      - {$ref: '#/components/parameters/daysQuery'}
      - {$ref: '#/components/parameters/formatQuery'}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {$ref: '#/components/schemas/Usage'}}
            text/csv: {schema: {type: string}}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/usage:
    get:
      summary: Every lab's usage
      parameters:
      - {$ref: '#/components/parameters/byQuery'}
      - {$ref: '#/components/parameters/daysQuery'}
      - {$ref: '#/components/parameters/formatQuery'}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {$ref: '#/components/schemas/Usage'}}
            text/csv: {schema: {type: string}}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-notices:
    get:
      summary: The caller's notices
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Notice'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Put them all away
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
  /lab-notices/{id}:
    parameters:
    - {$ref: '#/components/parameters/id'}
    post:
      summary: Answer one
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [answer]
              properties: {answer: {enum: [release, decline]}}
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
    delete:
      summary: Put one away
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
  /labs/{lab}/defaults:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    put:
      summary: Set its launch defaults
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/LaunchOptions'}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/member-limit:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    put:
      summary: Set its limit for each member
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/MemberLimit'}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/end:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    put:
      summary: Set or clear its end
      requestBody:
        content:
          application/json: {schema: {type: object, properties: {ends: {type: [string, 'null']}}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/boost:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    put:
      summary: Grant it more, until a date
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [until]
              properties:
                until: {type: string}
                size: {type: string}
                resources:
                  type: object
                  required: [cpu, memory, disk]
                  properties:
                    cpu: {$ref: '#/components/schemas/Amount'}
                    memory: {$ref: '#/components/schemas/Amount'}
                    vram: {$ref: '#/components/schemas/Amount'}
                    disk: {$ref: '#/components/schemas/Amount'}
                priority: {type: integer}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: End its boost
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/invitations:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    get:
      summary: Its open invitations
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Invitation'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Make an invitation link
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {role: {enum: [viewer, launcher, editor]}, expires: {type: string}}
      responses:
        '201':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Invitation'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/invitations/{id}:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    - {$ref: '#/components/parameters/id'}
    delete:
      summary: Revoke one
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
  /labs/{lab}/join:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    post:
      summary: Join by an invitation
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [code], properties: {code: {type: string}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Lab'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/roster:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    post:
      summary: Apply a roster to it
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Roster'}}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Applied'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-roster:
    post:
      summary: Set up labs and members from a file
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Roster'}}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Applied'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/home-copy:
    parameters:
    - {$ref: '#/components/parameters/lab'}
    post:
      summary: Copy the caller's home into a workspace
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                notebook: {type: string}
                server: {type: string}
                size: {$ref: '#/components/schemas/Amount'}
      responses:
        '202':
          description: Accepted
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/nodes/{node}/maintenance:
    parameters:
    - {$ref: '#/components/parameters/node'}
    put:
      summary: Put a node into maintenance
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [deadline]
              properties: {deadline: {type: string}, reason: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Node'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Put it back into service
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Refusal'}}
  /lab-admin/abandoned:
    get:
      summary: Labs and volumes that were not used for long
      parameters:
      - {$ref: '#/components/parameters/daysQuery'}
      - {$ref: '#/components/parameters/offsetQuery'}
      - {$ref: '#/components/parameters/limitQuery'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [lab, volume, people, size, last_used]
                      properties:
                        lab: {type: string}
                        volume: {type: [string, 'null']}
                        people: {type: array, items: {type: string}}
                        size: {type: number}
                        last_used: {type: string}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Delete some of them
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [items]
              properties:
                items:
                  type: array
                  items:
                    type: object
                    required: [lab]
                    properties: {lab: {type: string}, volume: {type: [string, 'null']}}
                days: {type: integer}
                confirm: {type: string}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                type: object
                required: [deleted]
                properties: {deleted: {type: integer}}
        default: {$ref: '#/components/responses/Refusal'}
components:
  securitySchemes: {token: {type: http, scheme: bearer}}
  parameters:
    searchQuery: {name: search, in: query, schema: {type: string}}
    offsetQuery: {name: offset, in: query, schema: {type: integer}}
    limitQuery: {name: limit, in: query, schema: {type: integer}}
    lab: {name: lab, in: path, required: true, schema: {type: string}}
    confirmQuery: {name: confirm, in: query, required: true, schema: {type: string}}
    user: {name: user, in: path, required: true, schema: {type: string}}
    group: {name: group, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    userQuery: {name: user, in: query, schema: {type: string}}
    labQuery: {name: lab, in: query, schema: {type: string}}
    actorQuery: {name: actor, in: query, schema: {type: string}}
    actionQuery: {name: action, in: query, schema: {type: string}}
    byQuery: {name: by, in: query, schema: {type: string}}
    daysQuery: {name: days, in: query, schema: {type: string}}
    formatQuery: {name: format, in: query, schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    node: {name: node, in: path, required: true, schema: {type: string}}
  responses:
    Refusal:
      description: Why not, and what would work
      content: {application/json: {schema: {$ref: '#/components/schemas/Refusal'}}}
  schemas:
    Amount:
      type: [number, string]
      description: Cores or MiB, or text such as 500m or 4Gi.
    Amounts:
      type: object
      required: [cpu, memory, vram, disk]
      properties:
        cpu: {type: number}
        memory: {type: number}
        vram: {type: number}
        disk: {type: number}
    Role: {enum: [owner, editor, launcher, viewer]}
    Member:
      type: object
      required: [role]
      properties:
        user: {type: string}
        group: {type: string}
        role: {$ref: '#/components/schemas/Role'}
        ends: {type: string}
    Problem:
      type: [object, 'null']
      required: [code, message, details]
      properties:
        code: {type: string}
        message: {type: string}
        details: {type: string}
        fixes: {type: array, items: {$ref: '#/components/schemas/Fix'}}
    Lab:
      type: object
      required: [name, tenant, size, namespace, state, budget, used, members, role, suspended, problem, warning]
      properties:
        name: {type: string}
        tenant: {type: string}
        size: {type: [string, 'null']}
        namespace: {type: string}
        state: {enum: [pending, preparing, ready, failed, deleting]}
        budget: {$ref: '#/components/schemas/Amounts'}
        used: {$ref: '#/components/schemas/Amounts'}
        members: {type: array, items: {$ref: '#/components/schemas/Member'}}
        role: {oneOf: [{$ref: '#/components/schemas/Role'}, {type: 'null'}]}
        suspended: {type: boolean}
        problem: {$ref: '#/components/schemas/Problem'}
        warning: {type: [string, 'null']}
        defaults: {type: object}
        member_limit: {$ref: '#/components/schemas/MemberLimit'}
        ends: {type: [string, 'null']}
        boost:
          type: [object, 'null']
          required: [until, resources, priority]
          properties:
            until: {type: string}
            resources: {$ref: '#/components/schemas/Amounts'}
            priority: {type: integer}
    Sizing:
      type: object
      properties:
        size: {type: string}
        resources:
          type: object
          required: [cpu, memory, disk]
          properties:
            cpu: {$ref: '#/components/schemas/Amount'}
            memory: {$ref: '#/components/schemas/Amount'}
            vram: {$ref: '#/components/schemas/Amount'}
            disk: {$ref: '#/components/schemas/Amount'}
        anyway: {type: boolean}
    LaunchOptions:
      type: object
      properties:
        lab: {type: string}
        profile: {type: string}
        cpu: {$ref: '#/components/schemas/Amount'}
        memory: {$ref: '#/components/schemas/Amount'}
        gpus: {type: integer}
        vram: {$ref: '#/components/schemas/Amount'}
        gpu_model: {type: string}
        gpu_vendor: {enum: [nvidia, amd]}
        workspace:
          type: object
          properties: {size: {$ref: '#/components/schemas/Amount'}, storage_class: {type: string}}
        volumes:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              mount_path: {type: string}
              read_only: {type: boolean}
              size: {$ref: '#/components/schemas/Amount'}
              storage_class: {type: string}
        configurations: {type: array, items: {type: string}}
        partition: {type: string}
      description: A profile's own options are further keys.
    Launch:
      allOf:
      - {$ref: '#/components/schemas/LaunchOptions'}
      - type: object
        properties:
          name: {type: string}
          stop_first: {type: string}
          grow_lab: {$ref: '#/components/schemas/Sizing'}
          grow_workspace: {$ref: '#/components/schemas/Amount'}
          wait: {type: boolean}
          hours: {$ref: '#/components/schemas/Hours'}
    Notebook:
      type: object
      required: [user, name, state, url, shared, options, progress, reserved, usage, problem]
      properties:
        user: {type: string}
        name: {type: string}
        state: {enum: [waiting, starting, running, stopping, stopped]}
        url: {type: string}
        shared: {type: boolean}
        orphan: {type: boolean}
        options: {type: object}
        progress: {type: [string, 'null']}
        reserved: {$ref: '#/components/schemas/Amounts'}
        usage:
          type: object
          required: [cpu, memory, vram, gpu_percent, gpu_idle_since]
          properties:
            cpu: {type: [number, 'null']}
            memory: {type: [number, 'null']}
            vram: {type: [number, 'null']}
            gpu_percent: {type: [number, 'null']}
            gpu_idle_since: {type: [string, 'null']}
        problem: {$ref: '#/components/schemas/Problem'}
        waiting: {$ref: '#/components/schemas/Standing'}
        stops_at: {type: [string, 'null']}
    Holder:
      type: object
      required: [kind, user, name]
      properties:
        kind: {type: string}
        user: {type: [string, 'null']}
        name: {type: [string, 'null']}
        amount: {type: number}
        lab: {type: [string, 'null']}
        cpu: {type: number}
        memory: {type: number}
        vram: {type: number}
        disk: {type: number}
    Volume:
      type: object
      required: [name, size, kind]
      properties:
        name: {type: string}
        size: {type: number}
        kind: {enum: [workspace, data]}
        storage_class: {type: [string, 'null']}
        access_mode: {type: string}
        deleting: {type: boolean}
        mounted_by: {type: array, items: {$ref: '#/components/schemas/Holder'}}
        read_only: {type: boolean}
        warning: {type: [string, 'null']}
        label: {type: string}
        user: {type: [string, 'null']}
        notebook: {type: string}
        kept: {type: boolean}
        kept_until: {type: [string, 'null']}
        copy:
          type: [object, 'null']
          required: [state, percent, message]
          properties:
            state: {enum: [copying, done, failed]}
            percent: {type: integer}
            message: {type: string}
    Reason:
      type: object
      required: [code, retryable, message]
      properties:
        code:
          enum: [not_allowed, not_found, invalid_option, storage_class_not_allowed, name_taken, already_running,
            below_usage, over_limit, lab_too_small, tenant_too_small, no_such_hardware, lab_full, tenant_full, cluster_full,
            volume_busy, lab_not_ready, hub_busy, cluster_unreachable]
        retryable: {type: boolean}
        message: {type: string}
        field: {type: [string, 'null']}
        resource: {enum: [cpu, memory, vram, disk]}
        asked: {type: number}
        free: {type: number}
        limit: {type: number}
        holders: {type: array, items: {$ref: '#/components/schemas/Holder'}}
    Fix:
      type: object
      required: [label, kind, options]
      properties:
        label: {type: string}
        kind:
          enum: [smaller, larger, no_gpu, no_volume, other_model, other_lab, other_partition, stop, grow_lab, grow_workspace,
            other_size, anyway]
        options: {type: object}
    Refusal:
      type: object
      required: [status, message, reasons, fixes]
      properties:
        status: {type: integer}
        message: {type: string}
        reasons: {type: array, items: {$ref: '#/components/schemas/Reason'}}
        fixes: {type: array, items: {$ref: '#/components/schemas/Fix'}}
        offers: {type: array, items: {$ref: '#/components/schemas/Offer'}}
    Verdict:
      type: object
      required: [fits, message, reasons, fixes]
      properties:
        fits: {type: boolean}
        message: {type: string}
        reasons: {type: array, items: {$ref: '#/components/schemas/Reason'}}
        fixes: {type: array, items: {$ref: '#/components/schemas/Fix'}}
        warnings: {type: array, items: {type: string}}
        asked: {$ref: '#/components/schemas/Amounts'}
        cards:
          type: array
          items:
            type: object
            required: [model, enforcement]
            properties:
              model: {type: string}
              enforcement: {enum: [hardware, cooperative, none]}
        free: {$ref: '#/components/schemas/Amounts'}
        hints: {type: object}
        has_workspace: {type: boolean}
        defaults: {type: object}
        gpu_models:
          type: array
          items:
            type: object
            required: [model, vendor, enforcement, largest_free, label]
            properties:
              model: {type: string}
              vendor: {type: string}
              enforcement: {type: array, items: {type: string}}
              largest_free: {type: number}
              label: {type: string}
        offers: {type: array, items: {$ref: '#/components/schemas/Offer'}}
    Event:
      type: object
      required: [time, action, actor, lab, message, details]
      properties:
        time: {type: string}
        action: {type: string}
        actor: {type: [string, 'null']}
        lab: {type: string}
        message: {type: string}
        details: {type: object}
    Capacity:
      type: object
      required: [used, total, tenants, nodes]
      properties:
        used: {$ref: '#/components/schemas/Amounts'}
        total: {$ref: '#/components/schemas/Amounts'}
        tenants:
          type: array
          items:
            type: object
            required: [name, labs, used, limit]
            properties:
              name: {type: string}
              labs: {type: integer}
              used: {$ref: '#/components/schemas/Amounts'}
              limit: {type: object}
        nodes: {type: array, items: {$ref: '#/components/schemas/Node'}}
    Hours:
      type: object
      required: [from, to]
      properties: {from: {type: string}, to: {type: string}, timezone: {type: string}}
    Standing:
      type: [object, 'null']
      required: [place, reason, since, latest_start]
      properties:
        place: {type: [integer, 'null']}
        reason: {type: string}
        since: {type: string}
        latest_start: {type: [string, 'null']}
    Offer:
      type: object
      required: [kind, label]
      properties: {kind: {enum: [wait, ask]}, label: {type: string}}
    Submission:
      allOf:
      - {$ref: '#/components/schemas/LaunchOptions'}
      - type: object
        properties:
          name: {type: string}
          stop_first: {type: string}
          command: {type: array, items: {type: string}}
          notebook: {type: string}
          workspace_of: {type: string}
          after: {type: string}
          not_before: {type: string}
          hours: {$ref: '#/components/schemas/Hours'}
          minutes: {type: number}
          signal: {enum: [SIGUSR1, SIGUSR2, SIGINT, SIGTERM, SIGHUP]}
          grace_seconds: {type: integer}
          requeue: {type: boolean}
    Job:
      type: object
      required: [name, user, state, options, submitted, ended, requeues, waiting, exit_code, problem]
      properties:
        name: {type: string}
        user: {type: string}
        state: {enum: [waiting, starting, running, succeeded, failed, cancelled]}
        command: {type: array, items: {type: string}}
        notebook: {type: string}
        workspace_of: {type: string}
        after: {type: string}
        not_before: {type: string}
        hours: {$ref: '#/components/schemas/Hours'}
        minutes: {type: number}
        signal: {enum: [SIGUSR1, SIGUSR2, SIGINT, SIGTERM, SIGHUP]}
        grace_seconds: {type: integer}
        requeue: {type: boolean}
        options: {type: object}
        submitted: {type: string}
        ended: {type: [string, 'null']}
        requeues: {type: integer}
        waiting: {$ref: '#/components/schemas/Standing'}
        exit_code: {type: [integer, 'null']}
        problem: {$ref: '#/components/schemas/Problem'}
    Notice:
      type: object
      required: [id, time, lab, message, answers]
      properties:
        id: {type: string}
        time: {type: string}
        lab: {type: string}
        message: {type: string}
        answers:
          type: array
          items:
            type: object
            required: [answer, label]
            properties: {answer: {enum: [release, decline]}, label: {type: string}}
    Usage:
      type: object
      required: [by, items, days, waits, refused]
      properties:
        by: {enum: [tenant, lab, person, job]}
        items:
          type: array
          items:
            type: object
            properties:
              tenant: {type: string}
              lab: {type: string}
              person: {type: string}
              name: {type: string}
              cpu_hours: {type: number}
              cpu_peak: {type: number}
              cpu_hours_used: {type: [number, 'null']}
              cpu_peak_used: {type: [number, 'null']}
              memory_gib_hours: {type: number}
              memory_gib_peak: {type: number}
              memory_gib_hours_used: {type: [number, 'null']}
              memory_gib_peak_used: {type: [number, 'null']}
              vram_gib_hours: {type: number}
              vram_gib_peak: {type: number}
              vram_gib_hours_used: {type: [number, 'null']}
              vram_gib_peak_used: {type: [number, 'null']}
              gpu_hours: {type: number}
              gpu_peak: {type: number}
              gpu_hours_used: {type: [number, 'null']}
              gpu_peak_used: {type: [number, 'null']}
        days:
          type: array
          items:
            type: object
            required: [date, cpu, memory, vram, gpus]
            properties:
              date: {type: string}
              cpu: {type: number}
              memory: {type: number}
              vram: {type: number}
              gpus: {type: number}
        waits:
          type: array
          items:
            type: object
            required: [model, count, median_seconds, longest_seconds]
            properties:
              model: {type: string}
              count: {type: integer}
              median_seconds: {type: number}
              longest_seconds: {type: number}
        refused:
          type: array
          items:
            type: object
            required: [code, resource, count, people, median_asked, largest_asked]
            properties:
              code: {type: string}
              resource: {type: string}
              count: {type: integer}
              people: {type: integer}
              median_asked: {type: number}
              largest_asked: {type: number}
    MemberLimit:
      type: object
      properties:
        cpu: {$ref: '#/components/schemas/Amount'}
        memory: {$ref: '#/components/schemas/Amount'}
        vram: {$ref: '#/components/schemas/Amount'}
        disk: {$ref: '#/components/schemas/Amount'}
        running: {type: integer}
    Node:
      type: object
      required: [name, available, cpu, memory, holders, cards]
      properties:
        name: {type: string}
        available: {type: boolean}
        cpu: {type: number}
        memory: {type: number}
        holders: {type: array, items: {$ref: '#/components/schemas/Holder'}}
        cards:
          type: array
          items:
            type: object
            required: [model, provider, vram, healthy, holders]
            properties:
              model: {type: string}
              provider: {type: string}
              vram: {type: number}
              healthy: {type: boolean}
              holders: {type: array, items: {$ref: '#/components/schemas/Holder'}}
        cordoned: {type: boolean}
        maintenance:
          type: [object, 'null']
          required: [deadline, reason]
          properties: {deadline: {type: string}, reason: {type: string}}
        empty: {type: boolean}
    Invitation:
      type: object
      required: [id, role, expires]
      properties:
        id: {type: string}
        role: {$ref: '#/components/schemas/Role'}
        expires: {type: string}
        code: {type: string}
        url: {type: string}
        message: {type: string}
    Roster:
      type: object
      properties:
        text: {type: string}
        file: {type: string, description: Its bytes in base64.}
        lab: {type: [string, 'null']}
        dry_run: {type: boolean}
        prune: {type: boolean}
    Applied:
      type: object
      required: [applied, changes, message]
      properties:
        applied: {type: boolean}
        changes:
          type: array
          items:
            type: object
            required: [lab, action, message]
            properties:
              lab: {type: string}
              action: {type: string}
              message: {type: string}
        message: {type: string}
