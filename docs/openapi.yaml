# Written by `make docs` from labspawner/hub/web/api.
openapi: 3.1.0
info: {title: labspawner, version: '1', description: Labs for JupyterHub. Fields and routes may be added.
    api.md explains them.}
servers:
- {url: /hub/api}
security:
- token: []
paths:
  /labs:
    get:
      summary: The caller's labs, or all for an admin
      parameters:
      - name: search
        in: query
        description: Part of the name of a lab, its tenant or one of its members.
        schema: {type: string}
      - name: offset
        in: query
        description: How many to skip.
        schema: {type: integer}
      - name: limit
        in: query
        description: The most to return.
        schema: {type: integer}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/LabPage'}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Create a lab
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewLab'}
      responses:
        '201':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A lab
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
    patch:
      summary: Resize a lab, or for an admin, move it to a tenant
      parameters:
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - {$ref: '#/components/schemas/Sizing'}
              - {$ref: '#/components/schemas/Move'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Move a lab to the trash, with its volumes
      parameters:
      - name: confirm
        in: query
        description: The name of what is deleted, again.
        required: true
        schema: {type: string}
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/DeletingLab'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/restore:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Restore a lost Lab object
      responses:
        '201':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/suspension:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Suspend a lab
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Suspension'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Lift a lab's suspension
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/members:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A lab's users and groups
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/MemberList'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/members/{user}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: user
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Give a user a role
      parameters:
      - name: new
        in: query
        description: '`true`: what is named is meant to be new, so tell if it is not.'
        schema: {type: string}
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Membership'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Remove a user
      parameters:
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/groups/{group}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: group
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Give a group a role
      parameters:
      - name: new
        in: query
        description: '`true`: what is named is meant to be new, so tell if it is not.'
        schema: {type: string}
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Membership'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Remove a group
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/activity:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A lab's events, the latest first
      parameters:
      - name: actor
        in: query
        description: Only what this user did.
        schema: {type: string}
      - name: action
        in: query
        description: Only the events with this action.
        schema: {type: string}
      - name: search
        in: query
        description: Part of an actor, a lab, someone concerned, a name or a reason, in any case.
        schema: {type: string}
      - name: offset
        in: query
        description: How many to skip.
        schema: {type: integer}
      - name: limit
        in: query
        description: The most to return.
        schema: {type: integer}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/EventList'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/defaults:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Set a lab's launch defaults
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/LaunchOptions'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/member-limit:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Set a lab's limit for each member
      parameters:
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/MemberLimit'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/end:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Set or clear a lab's end
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Ending'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/boost:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Grant a lab more, until a date
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewBoost'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: End a lab's boost
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Lab'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/invitations:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A lab's open invitations
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/InvitationList'}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Make an invitation link
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewInvitation'}
      responses:
        '201':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Invitation'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/invitations/{id}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: id
      in: path
      required: true
      schema: {type: string}
    delete:
      summary: Revoke an invitation
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/join:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Join by an invitation
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/InvitationCode'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Joined'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/roster:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    post:
      summary: 'Apply a roster: to the lab in the path, or else to several'
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Roster'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Applied'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-roster:
    post:
      summary: 'Apply a roster: to the lab in the path, or else to several'
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Roster'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Applied'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/check:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Would this launch fit?
      parameters:
      - name: user
        in: query
        description: Act for this user, whose servers the caller may start.
        schema: {type: string}
      - name: for
        in: query
        description: '`start`, the default; `save`, whose fixes are bodies for replacing a notebook''s
          options; or `job`, with the body of the caller''s own job, in which what to run may be left
          out.'
        schema: {type: string}
      - name: new
        in: query
        description: '`true`: what is named is meant to be new, so tell if it is not.'
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - {$ref: '#/components/schemas/Launch'}
              - {$ref: '#/components/schemas/Submission'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Check'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/ask:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Tell those who hold what a launch needs that you are waiting
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Launch'}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Told'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/stop:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Stop every notebook and job of a lab
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Empty'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/notebooks:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A lab's notebooks
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/NotebookList'}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Launch a notebook
      parameters:
      - name: user
        in: query
        description: Act for this user, whose servers the caller may start.
        schema: {type: string}
      - name: new
        in: query
        description: '`true`: what is named is meant to be new, so tell if it is not.'
        schema: {type: string}
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Launch'}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Notebook'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/notebooks/{user}/{name}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: user
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    patch:
      summary: Replace a stopped notebook's options
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/LaunchOptions'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Notebook'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Stop a notebook, or cancel its start
      parameters:
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Notebook'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/notebooks/{user}/{name}/remove:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: user
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Delete a stopped notebook
      parameters:
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Removal'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/notebooks/{user}/{name}/share:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: user
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Open a notebook to its lab
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Notebook'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Close a notebook to its lab
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Notebook'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A lab's jobs, the latest first
      parameters:
      - name: mine
        in: query
        description: '`true`, for only the caller''s own.'
        schema: {type: string}
      - name: unfinished
        in: query
        description: '`true`, for only those that have not ended.'
        schema: {type: string}
      - name: number
        in: query
        description: Only those with these numbers, separated by commas.
        schema: {type: string}
      - name: title
        in: query
        description: Only those with this title, or else this name.
        schema: {type: string}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/JobList'}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Submit a job
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Submission'}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Job'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs/{name}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A job
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Job'}
        default: {$ref: '#/components/responses/Refusal'}
    patch:
      summary: Extend a job's time limit, or make it spare
      parameters:
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/JobChange'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Job'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Cancel a job
      parameters:
      - name: waiting
        in: query
        description: '`true`, to leave what runs, such as some of an array''s tasks.'
        schema: {type: string}
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Job'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs/{name}/again:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Run a job again
      parameters:
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Job'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs/{name}/requeue:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Stop a job's run, and queue it again
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Job'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs/{name}/tasks:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    get:
      summary: An array's tasks, in order
      parameters:
      - name: state
        in: query
        description: Only those in these states, separated by commas.
        schema: {type: string}
      - name: offset
        in: query
        description: How many to skip.
        schema: {type: integer}
      - name: limit
        in: query
        description: The most to return.
        schema: {type: integer}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Tasks'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs/{name}/runs:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A job's latest runs that have ended, the latest first
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/PastRunList'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/jobs/{name}/logs:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    get:
      summary: The end of a job's output
      parameters:
      - name: run
        in: query
        description: An earlier run, as the job's runs name it.
        schema: {type: integer}
      responses:
        '200':
          description: Done
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/bookings:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A lab's bookings that have not ended, the earliest first
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Bookings'}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Book cards
      parameters:
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewBooking'}
      responses:
        '201':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Booking'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/bookings/{id}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: id
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A booking
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Booking'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Cancel a booking
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/booking-calendar:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A lab's bookings, for a calendar
      responses:
        '200':
          description: Done
          content:
            text/calendar:
              schema: {type: string}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/booking-timeline:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: How many cards of each model can be booked when
      parameters:
      - name: start
        in: query
        description: A time. By default, now.
        schema: {type: string}
      - name: days
        in: query
        description: From 1 to 31. By default 7.
        schema: {type: integer}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/TimelineList'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/bookings:
    get:
      summary: All labs' bookings that have not ended, the earliest first
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/BookingList'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/secrets:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: The names of the caller's secrets in a lab, and of its shared ones
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/SecretList'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/secrets/{name}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Set a secret
      parameters:
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewSecret'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Secret'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Delete a secret
      parameters:
      - name: shared
        in: query
        description: '`true`, in place of that key in the body.'
        schema: {type: string}
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Whose'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-run:
    get:
      summary: The notebook or job whose token this is
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Run'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-run/status:
    get:
      summary: What JupyterLab shows of its lab
      parameters:
      - name: panel
        in: query
        description: '`true`, for the side panel too.'
        schema: {type: string}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Status'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-run/report:
    post:
      summary: A job's report of its use, and its time limit
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Report'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Limit'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-availability:
    get:
      summary: What is free of each card model
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/AvailabilityList'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-notices:
    get:
      summary: The caller's notices
      parameters:
      - name: merged
        in: query
        description: '`true`, to take like notices as one, as the hub''s pages do.'
        schema: {type: string}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Notices'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Dismiss all of the caller's notices
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-notices/{id}:
    parameters:
    - name: id
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Answer a notice
      parameters:
      - name: merged
        in: query
        description: '`true`, to take like notices as one, as the hub''s pages do.'
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Reply'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Dismiss a notice
      parameters:
      - name: merged
        in: query
        description: '`true`, to take like notices as one, as the hub''s pages do.'
        schema: {type: string}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/usage:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: The usage of the lab in the path, or else of all
      parameters:
      - name: by
        in: query
        description: 'What to total by: tenant, lab, person, job or model.'
        schema: {type: string}
      - name: days
        in: query
        description: How many days to cover, today included, unless a first or last day is given.
        schema: {type: string}
      - name: first_day
        in: query
        description: The first day to cover, in UTC, such as 2030-01-01.
        schema: {type: string}
      - name: last_day
        in: query
        description: The last day to cover, which is included.
        schema: {type: string}
      - name: split
        in: query
        description: model, for a row for each model of card in each group.
        schema: {type: string}
      - name: model
        in: query
        description: The only model of card that counts.
        schema: {type: string}
      - name: outside
        in: query
        description: false, to leave out the servers outside labs.
        schema: {type: string}
      - name: format
        in: query
        description: csv, for a spreadsheet.
        schema: {type: string}
      - name: table
        in: query
        description: 'What the spreadsheet has: items, holders or, for all labs, cards.'
        schema: {type: string}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Usage'}
            text/csv:
              schema: {type: string}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/volumes:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A lab's volumes
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/VolumeList'}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Create a data volume
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewVolume'}
      responses:
        '201':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Volume'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/volumes/{name}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A volume
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Volume'}
        default: {$ref: '#/components/responses/Refusal'}
    patch:
      summary: Grow, lock or reattach a volume
      parameters:
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/VolumeChanges'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Volume'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Move a volume to the trash
      parameters:
      - name: confirm
        in: query
        description: The name of what is deleted, again.
        required: true
        schema: {type: string}
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/volumes/{name}/files/{path}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    - name: path
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A folder's listing or archive, or a file's bytes
      parameters:
      - name: offset
        in: query
        description: How many to skip.
        schema: {type: integer}
      - name: limit
        in: query
        description: The most to return.
        schema: {type: integer}
      - name: search
        in: query
        description: Part of a name.
        schema: {type: string}
      - name: sort
        in: query
        description: '`name`, `size` or `modified`, after a `-` for the reverse.'
        schema: {type: string}
      - name: archive
        in: query
        description: '`true`: a folder''s files as a .tar.gz, in place of its listing.'
        schema: {type: string}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Folder'}
            application/octet-stream: {}
        default: {$ref: '#/components/responses/Refusal'}
    put:
      summary: Upload a file, or a piece of one
      parameters:
      - name: overwrite
        in: query
        description: '`true`: replace a file that is there.'
        schema: {type: string}
      - name: size
        in: query
        description: The whole file's bytes, if it comes in several pieces.
        schema: {type: integer}
      - name: offset
        in: query
        description: Where this piece begins.
        schema: {type: integer}
      - name: upload
        in: query
        description: The id that the first piece was answered with.
        schema: {type: string}
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        '201':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Upload'}
        default: {$ref: '#/components/responses/Refusal'}
  /labs/{lab}/home-copy:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Copy the caller's home into a workspace
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/HomeCopy'}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Volume'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-workspaces:
    get:
      summary: The caller's workspaces
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/OwnWorkspaceList'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-workspaces/{lab}/{name}:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    delete:
      summary: Move one of the caller's workspaces to the trash
      parameters:
      - name: confirm
        in: query
        description: The name of what is deleted, again.
        required: true
        schema: {type: string}
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-workspaces/{lab}/{name}/archive:
    parameters:
    - name: lab
      in: path
      required: true
      schema: {type: string}
    - name: name
      in: path
      required: true
      schema: {type: string}
    get:
      summary: A workspace's files
      responses:
        '200':
          description: Done
          content:
            application/gzip: {}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-trash:
    get:
      summary: What the caller may bring back, the latest first
      parameters:
      - name: lab
        in: query
        description: Only the items of this lab.
        schema: {type: string}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/TrashItemList'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-trash/{id}:
    parameters:
    - name: id
      in: path
      required: true
      schema: {type: string}
    delete:
      summary: Delete an item of the trash for good
      parameters:
      - name: confirm
        in: query
        description: The name of what is deleted, again.
        required: true
        schema: {type: string}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-trash/{id}/restore:
    parameters:
    - name: id
      in: path
      required: true
      schema: {type: string}
    post:
      summary: Bring an item back from the trash
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Restoration'}
      responses:
        '201':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Restored'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/trash:
    get:
      summary: How much is in the trash
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/TrashTotal'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Empty the trash
      parameters:
      - name: confirm
        in: query
        description: How many items the trash has.
        required: true
        schema: {type: string}
      - name: shown
        in: query
        description: What a page showed under this name. If that has changed, it is refused as `stale`.
        schema: {type: string}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Deleted'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/usage:
    get:
      summary: The usage of the lab in the path, or else of all
      parameters:
      - name: by
        in: query
        description: 'What to total by: tenant, lab, person, job or model.'
        schema: {type: string}
      - name: days
        in: query
        description: How many days to cover, today included, unless a first or last day is given.
        schema: {type: string}
      - name: first_day
        in: query
        description: The first day to cover, in UTC, such as 2030-01-01.
        schema: {type: string}
      - name: last_day
        in: query
        description: The last day to cover, which is included.
        schema: {type: string}
      - name: split
        in: query
        description: model, for a row for each model of card in each group.
        schema: {type: string}
      - name: model
        in: query
        description: The only model of card that counts.
        schema: {type: string}
      - name: outside
        in: query
        description: false, to leave out the servers outside labs.
        schema: {type: string}
      - name: format
        in: query
        description: csv, for a spreadsheet.
        schema: {type: string}
      - name: table
        in: query
        description: 'What the spreadsheet has: items, holders or, for all labs, cards.'
        schema: {type: string}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Usage'}
            text/csv:
              schema: {type: string}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/capacity:
    get:
      summary: Tenants, nodes and cards
      parameters:
      - name: offset
        in: query
        description: How many to skip.
        schema: {type: integer}
      - name: limit
        in: query
        description: The most to return.
        schema: {type: integer}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Capacity'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/nodes/{node}/maintenance:
    parameters:
    - name: node
      in: path
      required: true
      schema: {type: string}
    put:
      summary: Put a node into maintenance
      parameters:
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewMaintenance'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Node'}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Put a node back into service
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/abandoned:
    get:
      summary: Labs and volumes that were not used for long
      parameters:
      - name: days
        in: query
        description: For how many days they were unused.
        schema: {type: string}
      - name: offset
        in: query
        description: How many to skip.
        schema: {type: integer}
      - name: limit
        in: query
        description: The most to return.
        schema: {type: integer}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/UnusedList'}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Move unused labs and volumes to the trash
      parameters:
      - name: seen
        in: query
        description: Be asked first. If the change would do more than it says, it is refused as `unconfirmed`,
          with a fix that has the value to send here. Begin with an empty one.
        schema: {type: string}
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Deletion'}
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Deleted'}
        default: {$ref: '#/components/responses/Refusal'}
  /lab-admin/audit:
    get:
      summary: Every event
      parameters:
      - name: lab
        in: query
        description: Only the events of this lab.
        schema: {type: string}
      - name: actor
        in: query
        description: Only what this user did.
        schema: {type: string}
      - name: action
        in: query
        description: Only the events with this action.
        schema: {type: string}
      - name: search
        in: query
        description: Part of an actor, a lab, someone concerned, a name or a reason, in any case.
        schema: {type: string}
      - name: offset
        in: query
        description: How many to skip.
        schema: {type: integer}
      - name: limit
        in: query
        description: The most to return.
        schema: {type: integer}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema: {$ref: '#/components/schemas/EventList'}
        default: {$ref: '#/components/responses/Refusal'}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Refusal:
      description: Why not, and what would work
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Refusal'}
  schemas:
    Advice:
      description: What to know before a job runs. It `is_tied` if it waits only because its workspace
        cannot go to another node. From one of the `shared_volumes` it could run anywhere.
      type: object
      properties:
        warnings:
          type: array
          items: {type: string}
        is_tied: {type: boolean}
        shared_volumes:
          type: array
          items: {type: string}
      required: [warnings, is_tied, shared_volumes]
    Amounts:
      description: CPU in cores, and the others in MiB.
      type: object
      properties:
        cpu: {type: number}
        memory: {type: number}
        vram: {type: number}
        disk: {type: number}
      required: [cpu, memory, vram, disk]
    Applied:
      description: The changes that a roster made, or would make, and how its file was read. `unknown`
        are the names that match no user, and `roles` what a course's own roles stand for. `notes` say
        all that in sentences.
      type: object
      properties:
        applied: {type: boolean}
        changes:
          type: array
          items: {$ref: '#/components/schemas/Change'}
        message: {type: string}
        digest: {type: string}
        column:
          type: [string, 'null']
        columns:
          type: array
          items: {$ref: '#/components/schemas/Column'}
        skipped:
          type: array
          items: {$ref: '#/components/schemas/SkippedRow'}
        roles:
          type: object
          additionalProperties: {$ref: '#/components/schemas/Role'}
        unchanged:
          type: array
          items: {type: string}
        unknown:
          type: array
          items: {type: string}
        notes:
          type: array
          items: {type: string}
      required: [applied, changes, message, digest, column, columns, skipped, roles, unchanged, unknown,
        notes]
    Availability:
      description: What is free of one card model. `vram` is of one card. What spare jobs have counts
        as free. Cards that are idle but `promised` do not.
      type: object
      properties:
        model: {type: string}
        short_name: {type: string}
        cards: {type: integer}
        free_cards: {type: integer}
        largest_free: {type: number}
        vram: {type: number}
        divisible: {type: boolean}
        on_demand: {type: boolean}
        waiting: {type: integer}
        promised: {type: integer}
        label: {type: string}
      required: [model, short_name, cards, free_cards, largest_free, vram, divisible, on_demand, waiting,
        promised, label]
    AvailabilityList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Availability'}
      required: [items]
    Batch:
      type: object
      properties:
        script: {type: string}
        output: {type: string}
        error:
          type: [string, 'null']
        submit_dir:
          type: [string, 'null']
        append: {type: boolean, default: false}
        counts_tasks: {type: boolean, default: false}
        signals_only_the_shell: {type: boolean, default: false}
      required: [script, output]
      additionalProperties: false
    Booking:
      description: A booking. Its cards are on so many `nodes`, and a broken one is `missing` some.
      type: object
      properties:
        id: {type: string}
        lab: {type: string}
        user:
          type: [string, 'null']
        gpus: {type: integer}
        gpu_model: {type: string}
        start: {type: string}
        end: {type: string}
        state: {$ref: '#/components/schemas/BookingState'}
        nodes: {type: integer}
        missing: {type: integer}
        used: {type: boolean}
      required: [id, lab, user, gpus, gpu_model, start, end, state, nodes, missing, used]
    BookingList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Booking'}
      required: [items]
    BookingState:
      enum: [upcoming, active, broken]
      type: string
    Bookings:
      description: A lab's bookings, with the card-hours that it has booked ahead, and the most that it
        may.
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Booking'}
        hours: {type: number}
        most_hours: {type: number}
      required: [items, hours, most_hours]
    Boost:
      type: object
      properties:
        until: {type: string}
        resources: {$ref: '#/components/schemas/Amounts'}
        priority: {type: integer}
      required: [until, resources, priority]
    Budget:
      type: object
      properties:
        cpu:
          type: [number, string]
          description: Cores, or text such as 500m.
        memory:
          type: [number, string]
          description: MiB, or text such as 4Gi.
        vram:
          type: [number, string]
          description: MiB, or text such as 4Gi.
          default: 0
        disk:
          type: [number, string]
          description: MiB, or text such as 4Gi.
      required: [cpu, memory, disk]
      additionalProperties: false
    Capacity:
      description: The cluster's totals, every tenant, and one page of nodes. `used` leaves `spare` out.
      type: object
      properties:
        used: {$ref: '#/components/schemas/Amounts'}
        spare: {$ref: '#/components/schemas/Amounts'}
        total: {$ref: '#/components/schemas/Amounts'}
        tenants:
          type: array
          items: {$ref: '#/components/schemas/Tenant'}
        nodes:
          type: array
          items: {$ref: '#/components/schemas/Node'}
      required: [used, spare, total, tenants, nodes]
    Card:
      type: object
      properties:
        model: {type: string}
        provider: {type: string}
        vram: {type: number}
        healthy: {type: boolean}
        holders:
          type: array
          items: {$ref: '#/components/schemas/Holder'}
      required: [model, provider, vram, healthy, holders]
    CardHolder:
      description: The whole cards that one person held, and their use. Null where nothing was measured.
      type: object
      properties:
        person: {type: string}
        card_hours: {type: number}
        measured_card_hours: {type: number}
        idle_card_hours:
          type: [number, 'null']
        load_percent:
          type: [number, 'null']
      required: [person, card_hours, measured_card_hours, idle_card_hours, load_percent]
    CardStep:
      description: A model's mean number of whole cards in the step from `time`. Null without `samples`.
      type: object
      properties:
        time: {type: string}
        samples: {type: integer}
        used:
          type: [number, 'null']
        spare:
          type: [number, 'null']
        idle:
          type: [number, 'null']
        asked:
          type: [number, 'null']
      required: [time, samples, used, spare, idle, asked]
    Change:
      description: One that `takes_away` removes someone, or demotes an owner.
      type: object
      properties:
        lab: {type: string}
        action: {type: string}
        message: {type: string}
        takes_away: {type: boolean}
      required: [lab, action, message, takes_away]
    Check:
      description: 'Whether a launch fits, and what a form for it shows. One that fits has `asked` and
        `cards`, and one that does not has `offers`. A job''s has `waits`: true if it does not fit now,
        but would be accepted and wait.'
      type: object
      properties:
        fits: {type: boolean}
        message: {type: string}
        reasons:
          type: array
          items: {$ref: '#/components/schemas/Reason'}
        fixes:
          type: array
          items: {$ref: '#/components/schemas/Fix'}
        warnings:
          type: array
          items: {type: string}
        offers:
          type: array
          items: {$ref: '#/components/schemas/Offer'}
        asked: {$ref: '#/components/schemas/Amounts'}
        cards:
          type: array
          items: {$ref: '#/components/schemas/PlannedCard'}
        free: {$ref: '#/components/schemas/Amounts'}
        lab_vram: {type: number}
        hints:
          type: object
          additionalProperties: {type: string}
        has_workspace: {type: boolean}
        defaults:
          type: object
          additionalProperties:
            anyOf:
            - {type: string}
            - {type: integer}
            - {type: 'null'}
        gpu_models:
          type: array
          items: {$ref: '#/components/schemas/GpuChoice'}
        form: {$ref: '#/components/schemas/Drawing'}
        waits: {type: boolean}
        advice: {$ref: '#/components/schemas/Advice'}
        namesake: {$ref: '#/components/schemas/Namesake'}
      required: [fits, message, reasons, fixes, warnings, free, lab_vram, hints, has_workspace, defaults,
        gpu_models, form]
    Chosen:
      description: A volume, or with no `volume`, a whole lab.
      type: object
      properties:
        lab: {type: string}
        volume:
          type: [string, 'null']
      required: [lab]
      additionalProperties: false
    Code:
      enum: [not_allowed, not_found, invalid_option, storage_class_not_allowed, name_taken, already_running,
        below_usage, over_limit, lab_too_small, tenant_too_small, no_such_hardware, unconfirmed, stale,
        volume_full, lab_full, tenant_full, cluster_full, booking_ahead, volume_busy, lab_not_ready, hub_busy,
        cluster_unreachable]
      type: string
    Column:
      description: A way to read the user names. A request's `column` asks for it.
      type: object
      properties:
        column: {type: string}
        label: {type: string}
      required: [column, label]
    Copy:
      description: The progress of copying a home into a workspace.
      type: object
      properties:
        state:
          enum: [copying, done, failed]
          type: string
        percent: {type: integer}
        message: {type: string}
      required: [state, percent, message]
    Deleted:
      type: object
      properties:
        deleted: {type: integer}
      required: [deleted]
    DeletingLab:
      type: object
      properties:
        name: {type: string}
        state: {const: deleting, type: string}
      required: [name, state]
    Deletion:
      description: What to delete of all that was unused for `days`. `confirm` is the number of `items`.
      type: object
      properties:
        days: {type: integer, maximum: 36500, minimum: 1, default: 90}
        items:
          type: array
          items: {$ref: '#/components/schemas/Chosen'}
          minItems: 1
          maxItems: 500
        confirm:
          type: [string, 'null']
      required: [items]
      additionalProperties: false
    Drawing:
      description: What the hub's own forms draw, in the caller's language. `headline` is the few words
        for a launch that lacks room now.
      type: object
      properties:
        headline:
          type: [string, 'null']
        placeholders:
          type: object
          additionalProperties: {type: string}
        meters:
          type: array
          items: {$ref: '#/components/schemas/Meter'}
        hardware:
          type: array
          items: {$ref: '#/components/schemas/HardwareCard'}
        secrets:
          type: array
          items: {type: string}
      required: [headline, placeholders, meters, hardware, secrets]
    Empty:
      type: object
      properties: {}
    Ending:
      type: object
      properties:
        ends:
          type: [string, 'null']
          description: A date such as 2030-01-31, or a time in ISO 8601.
      additionalProperties: false
    Enforcement:
      enum: [hardware, cooperative, none]
      type: string
    Entry:
      description: A name in a folder. `size` is a file's bytes, and `href` its exact path for an address.
      type: object
      properties:
        name: {type: string}
        kind:
          enum: [file, folder, link, other]
          type: string
        size:
          type: [integer, 'null']
        modified: {type: string}
        href: {type: string}
      required: [name, kind, size, modified, href]
    Event:
      type: object
      properties:
        time: {type: string}
        action: {type: string}
        actor:
          type: [string, 'null']
        lab: {type: string}
        message: {type: string}
        details: {type: object, additionalProperties: true}
      required: [time, action, actor, lab, message, details]
    EventList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Event'}
      required: [items]
    Fix:
      description: A request that would work. Its `options` are a whole body.
      type: object
      properties:
        label: {type: string}
        kind: {$ref: '#/components/schemas/FixKind'}
        options: {type: object, additionalProperties: true}
      required: [label, kind, options]
    FixKind:
      enum: [smaller, larger, no_gpu, no_volume, other_model, other_lab, other_partition, stop, grow_lab,
        grow_workspace, other_size, anyway, other_column, other_name, overwrite, spare, shorter, later]
      type: string
    Folder:
      description: Part of a folder's `total` entries. `used_bytes` is null while they are being counted.
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Entry'}
        total: {type: integer}
        next_offset:
          type: [integer, 'null']
        used_bytes:
          type: [integer, 'null']
        free_bytes: {type: integer}
      required: [items, total, next_offset, used_bytes, free_bytes]
    Gauge:
      description: '`beyond` says what spare jobs and work on bookings hold besides.'
      type: object
      properties:
        name: {type: string}
        reading: {type: string}
        percent: {type: number}
        beyond:
          type: array
          items: {type: string}
      required: [name, reading, percent, beyond]
    GpuChoice:
      type: object
      properties:
        model: {type: string}
        vendor: {$ref: '#/components/schemas/Vendor'}
        enforcement:
          type: array
          items: {$ref: '#/components/schemas/Enforcement'}
        largest_free: {type: number}
        label: {type: string}
        short_name: {type: string}
        cards: {type: integer}
        free_cards: {type: integer}
        waiting: {type: integer}
        vram: {type: number}
        divisible: {type: boolean}
        on_demand: {type: boolean}
        availability: {type: string}
      required: [model, vendor, enforcement, largest_free, label, short_name, cards, free_cards, waiting,
        vram, divisible, on_demand, availability]
    Guarantee:
      description: A tenant's guarantee of so many `cards`. `in_force` is less while cards are out of
        service. Of those it is `short` of the ones that others' work is still on. `used` is how many
        cards of the model its work fills.
      type: object
      properties:
        model: {type: string}
        cards: {type: integer}
        in_force: {type: integer}
        short: {type: integer}
        used: {type: number}
      required: [model, cards, in_force, short, used]
    HardwareCard:
      type: object
      properties:
        kind:
          enum: [share, whole, model]
          type: string
        model:
          type: [string, 'null']
        vram:
          type: [string, 'null']
        divisible: {type: boolean}
        title: {type: string}
        detail: {type: string}
        room: {type: string}
        state:
          enum: [free, taken, never]
          type: string
      required: [kind, model, vram, divisible, title, detail, room, state]
    Holder:
      description: What holds a resource or mounts a volume. A refusal gives its `amount` of what is short.
        A node gives its `lab` and all four amounts.
      type: object
      properties:
        kind: {type: string}
        user:
          type: [string, 'null']
        name:
          type: [string, 'null']
        amount: {type: number}
        lab:
          type: [string, 'null']
        cpu: {type: number}
        memory: {type: number}
        vram: {type: number}
        disk: {type: number}
      required: [kind, user, name]
    HomeCopy:
      description: The `server` whose home is copied, and the `notebook` whose workspace gets it.
      type: object
      properties:
        notebook: {type: string, default: '-'}
        server: {type: string, default: '-'}
        size:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
      additionalProperties: false
    Hours:
      type: object
      properties:
        from: {type: string}
        to: {type: string}
        timezone: {type: string, default: UTC}
      required: [from, to]
      additionalProperties: false
    Invitation:
      description: An invitation. Only the answer that creates it has `code`, `url` and `message`.
      type: object
      properties:
        id: {type: string}
        role: {$ref: '#/components/schemas/Role'}
        expires: {type: string}
        code: {type: string}
        url: {type: string}
        message: {type: string}
      required: [id, role, expires]
    InvitationCode:
      type: object
      properties:
        code: {type: string}
      required: [code]
      additionalProperties: false
    InvitationList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Invitation'}
      required: [items]
    Job:
      description: A job, an array with its `tasks`, or an array's `task`, which is an index. `time_limit`
        is in minutes, and `suggested` has the options that would have suited it better. `making_room`
        is what to show while spare jobs give way to it. `must_end` is set by a booking.
      type: object
      properties:
        command:
          type: array
          items: {type: string}
        notebook: {type: string}
        parameters: {type: object, additionalProperties: true}
        title: {type: string}
        workspace_of: {type: string}
        working_folder: {type: string}
        array: {type: string}
        after:
          anyOf:
          - {type: string}
          - type: array
            items: {type: string}
        after_end:
          type: array
          items: {type: string}
        after_failure:
          type: array
          items: {type: string}
        not_before: {type: string}
        hours: {$ref: '#/components/schemas/JobHours'}
        schedule: {type: string}
        timezone: {type: string}
        minutes: {type: number}
        signal:
          enum: [SIGUSR1, SIGUSR2, SIGINT, SIGTERM, SIGHUP]
          type: string
        grace_seconds: {type: integer}
        requeue: {type: boolean}
        spare: {type: boolean}
        tasks: {$ref: '#/components/schemas/TaskCounts'}
        task: {type: integer}
        name: {type: string}
        number: {type: integer}
        user: {type: string}
        state: {$ref: '#/components/schemas/JobState'}
        options: {type: object, additionalProperties: true}
        submitted: {type: string}
        due:
          type: [string, 'null']
        started:
          type: [string, 'null']
        ended:
          type: [string, 'null']
        time_limit:
          type: [number, 'null']
        node:
          type: [string, 'null']
        reserved: {$ref: '#/components/schemas/JobAmounts'}
        used: {$ref: '#/components/schemas/JobUse'}
        suggested: {type: object, additionalProperties: true}
        requeues: {type: integer}
        waiting:
          anyOf:
          - {$ref: '#/components/schemas/Standing'}
          - {type: 'null'}
        making_room:
          type: [string, 'null']
        must_end:
          type: [string, 'null']
        offers:
          type: array
          items: {$ref: '#/components/schemas/Offer'}
        exit_code:
          type: [integer, 'null']
        problem:
          anyOf:
          - {$ref: '#/components/schemas/Problem'}
          - {type: 'null'}
      required: [signal, grace_seconds, requeue, spare, name, number, user, state, options, submitted,
        due, started, ended, time_limit, node, reserved, used, suggested, requeues, waiting, making_room,
        must_end, offers, exit_code, problem]
    JobAmounts:
      description: CPU in cores, and the others in MiB. Each is null while unknown.
      type: object
      properties:
        cpu:
          type: [number, 'null']
        memory:
          type: [number, 'null']
        gpus:
          type: [integer, 'null']
        vram:
          type: [number, 'null']
      required: [cpu, memory, gpus, vram]
    JobChange:
      type: object
      properties:
        minutes:
          type: [number, 'null']
          maximum: 527040
          minimum: 0.01
        spare:
          type: [boolean, 'null']
      additionalProperties: false
    JobHours:
      type: object
      properties:
        from: {type: string}
        to: {type: string}
        timezone: {type: string}
      required: [from, to, timezone]
    JobLine:
      type: object
      properties:
        name: {type: string}
        state: {$ref: '#/components/schemas/JobState'}
        label: {type: string}
        detail: {type: string}
        has_ended: {type: boolean}
      required: [name, state, label, detail, has_ended]
    JobList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Job'}
      required: [items]
    JobState:
      enum: [waiting, starting, running, succeeded, failed, cancelled]
      type: string
    JobUse:
      description: 'What a run has used: `cpu` on average, and `memory` and `vram` at most.'
      type: object
      properties:
        cpu:
          type: [number, 'null']
        cpu_seconds:
          type: [number, 'null']
        memory:
          type: [number, 'null']
        vram:
          type: [number, 'null']
        gpu_percent:
          type: [number, 'null']
      required: [cpu, cpu_seconds, memory, vram, gpu_percent]
    Joined:
      description: The lab. `note` tells a member that the link did not raise their role.
      type: object
      properties:
        name: {type: string}
        tenant: {type: string}
        size:
          type: [string, 'null']
        namespace: {type: string}
        state: {$ref: '#/components/schemas/LabState'}
        budget: {$ref: '#/components/schemas/Amounts'}
        used: {$ref: '#/components/schemas/Amounts'}
        spare: {$ref: '#/components/schemas/Amounts'}
        booked: {$ref: '#/components/schemas/Amounts'}
        members:
          type: array
          items: {$ref: '#/components/schemas/Member'}
        role:
          anyOf:
          - {$ref: '#/components/schemas/Role'}
          - {type: 'null'}
        suspended: {type: boolean}
        defaults: {type: object, additionalProperties: true}
        member_limit: {$ref: '#/components/schemas/LimitPerMember'}
        ends:
          type: [string, 'null']
        boost:
          anyOf:
          - {$ref: '#/components/schemas/Boost'}
          - {type: 'null'}
        problem:
          anyOf:
          - {$ref: '#/components/schemas/Problem'}
          - {type: 'null'}
        warning:
          type: [string, 'null']
        note:
          type: [string, 'null']
      required: [name, tenant, size, namespace, state, budget, used, spare, booked, members, role, suspended,
        defaults, member_limit, ends, boost, problem, warning, note]
    Lab:
      description: A lab, with the caller's own `role` in it. `spare` and `booked` are no part of `used`.
      type: object
      properties:
        name: {type: string}
        tenant: {type: string}
        size:
          type: [string, 'null']
        namespace: {type: string}
        state: {$ref: '#/components/schemas/LabState'}
        budget: {$ref: '#/components/schemas/Amounts'}
        used: {$ref: '#/components/schemas/Amounts'}
        spare: {$ref: '#/components/schemas/Amounts'}
        booked: {$ref: '#/components/schemas/Amounts'}
        members:
          type: array
          items: {$ref: '#/components/schemas/Member'}
        role:
          anyOf:
          - {$ref: '#/components/schemas/Role'}
          - {type: 'null'}
        suspended: {type: boolean}
        defaults: {type: object, additionalProperties: true}
        member_limit: {$ref: '#/components/schemas/LimitPerMember'}
        ends:
          type: [string, 'null']
        boost:
          anyOf:
          - {$ref: '#/components/schemas/Boost'}
          - {type: 'null'}
        problem:
          anyOf:
          - {$ref: '#/components/schemas/Problem'}
          - {type: 'null'}
        warning:
          type: [string, 'null']
      required: [name, tenant, size, namespace, state, budget, used, spare, booked, members, role, suspended,
        defaults, member_limit, ends, boost, problem, warning]
    LabPage:
      description: A page of labs. `_pagination` is as in JupyterHub's own lists.
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Lab'}
        _pagination: {type: object, additionalProperties: true}
      required: [items, _pagination]
    LabState:
      enum: [pending, preparing, ready, failed, deleting]
      type: string
    Launch:
      description: Launch options, with the notebook's name, the steps to take first, and whether to wait.
      type: object
      properties:
        lab:
          type: [string, 'null']
        profile:
          type: [string, 'null']
        cpu:
          type: [number, string, 'null']
          description: Cores, or text such as 500m.
        memory:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        gpus:
          type: [integer, 'null']
          maximum: 1024
          minimum: 0
        vram:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        gpu_model:
          type: [string, 'null']
        gpu_vendor:
          anyOf:
          - {$ref: '#/components/schemas/Vendor'}
          - {type: 'null'}
        workspace:
          anyOf:
          - {$ref: '#/components/schemas/WorkspaceOptions'}
          - {type: 'null'}
        volumes:
          type: [array, 'null']
          items: {$ref: '#/components/schemas/VolumeOptions'}
          maxItems: 64
        configurations:
          type: [array, 'null']
          items: {type: string}
          maxItems: 64
        partition:
          type: [string, 'null']
        env:
          type: [object, 'null']
          additionalProperties: {type: string}
        secrets:
          type: [array, 'null']
          items: {type: string}
          maxItems: 64
        stop_first:
          type: [string, 'null']
        grow_lab:
          anyOf:
          - {$ref: '#/components/schemas/Sizing'}
          - {type: 'null'}
        grow_workspace:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        name:
          type: [string, 'null']
        wait: {type: boolean, default: false}
        hours:
          anyOf:
          - {$ref: '#/components/schemas/Hours'}
          - {type: 'null'}
      additionalProperties: true
    LaunchOptions:
      description: What a launch asks for. A profile's own options are further keys, and so are the site's.
      type: object
      properties:
        lab:
          type: [string, 'null']
        profile:
          type: [string, 'null']
        cpu:
          type: [number, string, 'null']
          description: Cores, or text such as 500m.
        memory:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        gpus:
          type: [integer, 'null']
          maximum: 1024
          minimum: 0
        vram:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        gpu_model:
          type: [string, 'null']
        gpu_vendor:
          anyOf:
          - {$ref: '#/components/schemas/Vendor'}
          - {type: 'null'}
        workspace:
          anyOf:
          - {$ref: '#/components/schemas/WorkspaceOptions'}
          - {type: 'null'}
        volumes:
          type: [array, 'null']
          items: {$ref: '#/components/schemas/VolumeOptions'}
          maxItems: 64
        configurations:
          type: [array, 'null']
          items: {type: string}
          maxItems: 64
        partition:
          type: [string, 'null']
        env:
          type: [object, 'null']
          additionalProperties: {type: string}
        secrets:
          type: [array, 'null']
          items: {type: string}
          maxItems: 64
      additionalProperties: true
    Limit:
      description: A job's own time limit, or 0 if it has only its partition's or none.
      type: object
      properties:
        minutes: {type: number}
      required: [minutes]
    LimitPerMember:
      description: The most that one member can hold. What is absent has no limit.
      type: object
      properties:
        cpu: {type: number}
        memory: {type: number}
        vram: {type: number}
        disk: {type: number}
        running: {type: integer}
    LiveUsage:
      description: What a notebook uses now. Each is null while unknown.
      type: object
      properties:
        cpu:
          type: [number, 'null']
        memory:
          type: [number, 'null']
        vram:
          type: [number, 'null']
        gpu_percent:
          type: [number, 'null']
        gpu_idle_since:
          type: [string, 'null']
      required: [cpu, memory, vram, gpu_percent, gpu_idle_since]
    Maintenance:
      type: object
      properties:
        deadline: {type: string}
        reason: {type: string}
      required: [deadline, reason]
    Member:
      description: A `user` or a `group`, with its role.
      type: object
      properties:
        user: {type: string}
        group: {type: string}
        role: {$ref: '#/components/schemas/Role'}
        ends: {type: string}
      required: [role]
    MemberLimit:
      type: object
      properties:
        cpu:
          type: [number, string, 'null']
          description: Cores, or text such as 500m.
        memory:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        vram:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        disk:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        running:
          type: [integer, 'null']
          maximum: 10000
          minimum: 1
      additionalProperties: false
    MemberList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Member'}
      required: [items]
    Membership:
      type: object
      properties:
        role: {$ref: '#/components/schemas/Role'}
        ends:
          type: [string, 'null']
          description: A date such as 2030-01-31, or a time in ISO 8601.
      required: [role]
      additionalProperties: false
    Meter:
      description: How much of the lab's budget is used, and how much more is asked. It may be `short`.
      type: object
      properties:
        resource: {$ref: '#/components/schemas/Resource'}
        used_percent: {type: number}
        asked_percent: {type: number}
        short: {type: boolean}
        reading: {type: string}
      required: [resource, used_percent, asked_percent, short, reading]
    ModelHistory:
      description: One model's cards over time. `most_asked` is that of a single sample.
      type: object
      properties:
        model: {type: string}
        most_asked: {type: number}
        step_seconds: {type: integer}
        steps:
          type: array
          items: {$ref: '#/components/schemas/CardStep'}
      required: [model, most_asked, step_seconds, steps]
    Move:
      type: object
      properties:
        tenant: {type: string}
      required: [tenant]
      additionalProperties: false
    Namesake:
      description: 'With `new`: a name that would do, and the `lab` of the notebook that has the given
        one.'
      type: object
      properties:
        free_name: {type: string}
        lab:
          type: [string, 'null']
      required: [free_name, lab]
    NewBooking:
      type: object
      properties:
        gpus: {type: integer, maximum: 1024, minimum: 1, default: 1}
        gpu_model:
          type: [string, 'null']
        start: {type: string, default: earliest}
        end:
          type: [string, 'null']
        hours:
          type: [number, 'null']
          maximum: 100000
          minimum: 0.01
      additionalProperties: false
    NewBoost:
      type: object
      properties:
        until: {type: string, description: 'A date such as 2030-01-31, or a time in ISO 8601.'}
        size:
          type: [string, 'null']
        resources:
          anyOf:
          - {$ref: '#/components/schemas/Budget'}
          - {type: 'null'}
        priority: {type: integer, maximum: 1000000, minimum: 0, default: 0}
      required: [until]
      additionalProperties: false
    NewInvitation:
      type: object
      properties:
        role:
          enum: [viewer, launcher, editor]
          type: string
          default: launcher
        expires:
          type: [string, 'null']
          description: A date such as 2030-01-31, or a time in ISO 8601.
      additionalProperties: false
    NewLab:
      type: object
      properties:
        size:
          type: [string, 'null']
        resources:
          anyOf:
          - {$ref: '#/components/schemas/Budget'}
          - {type: 'null'}
        anyway: {type: boolean, default: false}
        name: {type: string}
        tenant:
          type: [string, 'null']
        owner:
          type: [string, 'null']
      required: [name]
      additionalProperties: false
    NewMaintenance:
      type: object
      properties:
        deadline: {type: string, description: 'A date such as 2030-01-31, or a time in ISO 8601.'}
        reason:
          type: [string, 'null']
      required: [deadline]
      additionalProperties: false
    NewSecret:
      type: object
      properties:
        value: {type: string}
        shared: {type: boolean, default: false}
      required: [value]
      additionalProperties: false
    NewVolume:
      type: object
      properties:
        name: {type: string}
        size:
          type: [number, string]
          description: MiB, or text such as 4Gi.
        storage_class:
          type: [string, 'null']
      required: [name, size]
      additionalProperties: false
    Node:
      type: object
      properties:
        name: {type: string}
        available: {type: boolean}
        cordoned: {type: boolean}
        maintenance:
          anyOf:
          - {$ref: '#/components/schemas/Maintenance'}
          - {type: 'null'}
        empty: {type: boolean}
        cpu: {type: number}
        memory: {type: number}
        holders:
          type: array
          items: {$ref: '#/components/schemas/Holder'}
        cards:
          type: array
          items: {$ref: '#/components/schemas/Card'}
      required: [name, available, cordoned, maintenance, empty, cpu, memory, holders, cards]
    Notebook:
      type: object
      properties:
        user: {type: string}
        name: {type: string}
        state: {$ref: '#/components/schemas/NotebookState'}
        url: {type: string}
        shared: {type: boolean}
        orphan: {type: boolean}
        options: {type: object, additionalProperties: true}
        progress:
          type: [string, 'null']
        reserved: {$ref: '#/components/schemas/Amounts'}
        usage: {$ref: '#/components/schemas/LiveUsage'}
        waiting:
          anyOf:
          - {$ref: '#/components/schemas/Standing'}
          - {type: 'null'}
        stops_at:
          type: [string, 'null']
        problem:
          anyOf:
          - {$ref: '#/components/schemas/Problem'}
          - {type: 'null'}
      required: [user, name, state, url, shared, orphan, options, progress, reserved, usage, waiting,
        stops_at, problem]
    NotebookList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Notebook'}
      required: [items]
    NotebookState:
      enum: [waiting, starting, running, stopping, stopped]
      type: string
    Notice:
      description: A message to the caller, with the answers that they can give. If merged, it stands
        for `count` like notices. `summary` says them in short, `particulars` has the newest 20, and `message`
        has both. `when` is `time` in words, and `url` the page of what it is about.
      type: object
      properties:
        id: {type: string}
        time: {type: string}
        lab: {type: string}
        message: {type: string}
        answers:
          type: array
          items: {$ref: '#/components/schemas/NoticeAnswer'}
        needs_answer: {type: boolean}
        kind:
          type: [string, 'null']
        when: {type: string}
        url:
          type: [string, 'null']
        job:
          type: [string, 'null']
        count: {type: integer}
        summary: {type: string}
        particulars:
          type: array
          items: {$ref: '#/components/schemas/Particular'}
      required: [id, time, lab, message, answers, needs_answer, kind, when, url, job, count, summary,
        particulars]
    NoticeAnswer:
      type: object
      properties:
        answer:
          enum: [release, decline]
          type: string
        label: {type: string}
      required: [answer, label]
    Notices:
      description: Up to 20 notices, newest first, out of `total`.
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Notice'}
        total: {type: integer}
      required: [items, total]
    Offer:
      description: What the caller can do besides asking for something else.
      type: object
      properties:
        kind:
          enum: [wait, ask, spare]
          type: string
        label: {type: string}
      required: [kind, label]
    OwnWorkspace:
      type: object
      properties:
        lab: {type: string}
        name: {type: string}
        label: {type: string}
        size: {type: number}
        kept_until:
          type: [string, 'null']
      required: [lab, name, label, size, kept_until]
    OwnWorkspaceList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/OwnWorkspace'}
      required: [items]
    Panel:
      type: object
      properties:
        gauges:
          type: array
          items: {$ref: '#/components/schemas/Gauge'}
        reserved: {type: string}
        used:
          type: [string, 'null']
        jobs:
          type: array
          items: {$ref: '#/components/schemas/JobLine'}
      required: [gauges, reserved, used, jobs]
    Particular:
      description: One of the notices that were merged.
      type: object
      properties:
        time: {type: string}
        when: {type: string}
        message: {type: string}
        url:
          type: [string, 'null']
      required: [time, when, message, url]
    Partition:
      type: object
      properties:
        name: {type: string}
        minutes:
          type: [number, 'null']
      required: [name, minutes]
    PastRun:
      description: A run that has ended. `run` names it to the route for logs.
      type: object
      properties:
        run: {type: integer}
        state: {$ref: '#/components/schemas/JobState'}
        started:
          type: [string, 'null']
        ended: {type: string}
        node:
          type: [string, 'null']
        used: {$ref: '#/components/schemas/JobUse'}
        exit_code:
          type: [integer, 'null']
        problem:
          anyOf:
          - {$ref: '#/components/schemas/Problem'}
          - {type: 'null'}
      required: [run, state, started, ended, node, used, exit_code, problem]
    PastRunList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/PastRun'}
      required: [items]
    Period:
      description: A time in each hour of which `free` cards can be booked.
      type: object
      properties:
        start: {type: string}
        end: {type: string}
        free: {type: integer}
      required: [start, end, free]
    PlannedCard:
      type: object
      properties:
        model: {type: string}
        enforcement: {$ref: '#/components/schemas/Enforcement'}
      required: [model, enforcement]
    Problem:
      description: What went wrong, with Kubernetes' own text as `details`. Only a notebook's has `fixes`.
      type: object
      properties:
        code: {type: string}
        message: {type: string}
        details: {type: string}
        fixes:
          type: array
          items: {$ref: '#/components/schemas/Fix'}
      required: [code, message, details]
    Reason:
      description: One cause of a refusal. A shortage has a `resource` and amounts, and any other a `field`.
        `message` starts with the field's key. For people, `problem` is the same to show at that field,
        and `labelled` to show elsewhere.
      type: object
      properties:
        code: {$ref: '#/components/schemas/Code'}
        retryable: {type: boolean}
        message: {type: string}
        field:
          type: [string, 'null']
        problem: {type: string}
        labelled: {type: string}
        resource: {$ref: '#/components/schemas/Resource'}
        asked: {type: number}
        free: {type: number}
        limit: {type: number}
        holders:
          type: array
          items: {$ref: '#/components/schemas/Holder'}
      required: [code, retryable, message, holders]
    Refusal:
      type: object
      properties:
        message: {type: string}
        reasons:
          type: array
          items: {$ref: '#/components/schemas/Reason'}
        fixes:
          type: array
          items: {$ref: '#/components/schemas/Fix'}
        offers:
          type: array
          items: {$ref: '#/components/schemas/Offer'}
        status: {type: integer}
      required: [message, reasons, fixes, offers, status]
    Refused:
      description: The requests that found no room, of one code and resource.
      type: object
      properties:
        code: {type: string}
        resource: {type: string}
        count: {type: integer}
        people: {type: integer}
        median_asked: {type: number}
        largest_asked: {type: number}
      required: [code, resource, count, people, median_asked, largest_asked]
    Removal:
      description: What becomes of a notebook's workspace. Deleting it needs its name as `confirm`.
      type: object
      properties:
        workspace:
          enum: [keep, delete]
          type: string
        confirm:
          type: [string, 'null']
      required: [workspace]
      additionalProperties: false
    Reply:
      type: object
      properties:
        answer:
          enum: [release, decline]
          type: string
      required: [answer]
      additionalProperties: false
    Report:
      description: 'What a job has used so far: `peak_memory` in bytes, and once it is over, `cpu_seconds`.'
      type: object
      properties:
        peak_memory: {type: integer, maximum: 1125899906842624, minimum: 0}
        cpu_seconds:
          type: [number, 'null']
          maximum: 1099511627776
          minimum: 0
      required: [peak_memory]
      additionalProperties: false
    Resource:
      enum: [cpu, memory, vram, disk]
      type: string
    Restoration:
      type: object
      properties:
        name:
          type: [string, 'null']
      additionalProperties: false
    Restored:
      description: What was brought back, under the name that it has now.
      type: object
      properties:
        id: {type: string}
        kind:
          enum: [volume, lab]
          type: string
        lab: {type: string}
        name: {type: string}
        label: {type: string}
        user:
          type: [string, 'null']
        message: {type: string}
      required: [id, kind, lab, name, label, user, message]
    Role:
      enum: [viewer, launcher, editor, owner]
      type: string
    Roster:
      description: A roster, as `text` or as a `file`.
      type: object
      properties:
        text:
          type: [string, 'null']
        file:
          type: [string, 'null']
          description: Its bytes in base64.
        lab:
          type: [string, 'null']
        dry_run: {type: boolean, default: false}
        prune: {type: boolean, default: false}
        column:
          type: [string, 'null']
          description: The heading or number of the user names' column, or `none`.
        digest:
          type: [string, 'null']
          description: A dry run's. Any other changes are then refused.
      additionalProperties: false
    Run:
      description: The notebook or job whose token this is. `job_options` would give a job its environment
        and files, and `profile_keys` are those of them that belong to its profile. `amounts` are the
        CPU, memory and GPUs that it asked for by name.
      type: object
      properties:
        lab: {type: string}
        user: {type: string}
        kind:
          enum: [notebook, job]
          type: string
        name: {type: string}
        job_options: {type: object, additionalProperties: true}
        profile_keys:
          type: array
          items: {type: string}
        amounts: {type: object, additionalProperties: true}
        partitions:
          type: array
          items: {$ref: '#/components/schemas/Partition'}
      required: [lab, user, kind, name, job_options, profile_keys, amounts, partitions]
    Secret:
      description: A secret's name, and the `time` at which it was last set.
      type: object
      properties:
        name: {type: string}
        shared: {type: boolean}
        time: {type: string}
      required: [name, shared, time]
    SecretList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Secret'}
      required: [items]
    Sizing:
      type: object
      properties:
        size:
          type: [string, 'null']
        resources:
          anyOf:
          - {$ref: '#/components/schemas/Budget'}
          - {type: 'null'}
        anyway: {type: boolean, default: false}
      additionalProperties: false
    SkippedRow:
      type: object
      properties:
        row: {type: integer}
        cells:
          type: array
          items: {type: string}
      required: [row, cells]
    Standing:
      description: What an entry of the waitlist waits for, and its `place` among those who wait for that.
      type: object
      properties:
        place:
          type: [integer, 'null']
        overall_place:
          type: [integer, 'null']
        reason: {type: string}
        summary: {type: string}
        cause: {type: string}
        since: {type: string}
        latest_start:
          type: [string, 'null']
      required: [place, overall_place, reason, summary, cause, since, latest_start]
    Status:
      description: What JupyterLab's extension shows. While it `stops_soon`, open documents are saved.
      type: object
      properties:
        lab: {type: string}
        line: {type: string}
        is_urgent: {type: boolean}
        stops_at:
          type: [string, 'null']
        stops_soon: {type: boolean}
        problem:
          type: [string, 'null']
        notices:
          type: array
          items: {$ref: '#/components/schemas/Notice'}
        lab_url: {type: string}
        ticket: {type: string}
        words:
          type: object
          additionalProperties: {type: string}
        panel: {$ref: '#/components/schemas/Panel'}
      required: [lab, line, is_urgent, stops_at, stops_soon, problem, notices, lab_url, ticket, words]
    StillWaiting:
      description: Those who wait now for one model, as they named it. Empty is no GPU, and null is any.
      type: object
      properties:
        model:
          type: [string, 'null']
        count: {type: integer}
        median_seconds: {type: number}
        longest_seconds: {type: number}
      required: [model, count, median_seconds, longest_seconds]
    Submission:
      description: Launch options, with either a `command` or a `notebook` file to run.
      type: object
      properties:
        lab:
          type: [string, 'null']
        profile:
          type: [string, 'null']
        cpu:
          type: [number, string, 'null']
          description: Cores, or text such as 500m.
        memory:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        gpus:
          type: [integer, 'null']
          maximum: 1024
          minimum: 0
        vram:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        gpu_model:
          type: [string, 'null']
        gpu_vendor:
          anyOf:
          - {$ref: '#/components/schemas/Vendor'}
          - {type: 'null'}
        workspace:
          anyOf:
          - {$ref: '#/components/schemas/WorkspaceOptions'}
          - {type: 'null'}
        volumes:
          type: [array, 'null']
          items: {$ref: '#/components/schemas/VolumeOptions'}
          maxItems: 64
        configurations:
          type: [array, 'null']
          items: {type: string}
          maxItems: 64
        partition:
          type: [string, 'null']
        env:
          type: [object, 'null']
          additionalProperties: {type: string}
        secrets:
          type: [array, 'null']
          items: {type: string}
          maxItems: 64
        command:
          type: [array, 'null']
          items: {type: string}
          maxItems: 1000
        notebook:
          type: [string, 'null']
        parameters:
          type: [object, 'null']
          additionalProperties: true
        title:
          type: [string, 'null']
        workspace_of:
          type: [string, 'null']
        working_folder:
          type: [string, 'null']
        array:
          type: [string, 'null']
        after:
          type: [string, array, 'null']
          items: {type: string}
        after_end:
          type: [array, 'null']
          items: {type: string}
          maxItems: 100
        after_failure:
          type: [array, 'null']
          items: {type: string}
          maxItems: 100
        not_before:
          type: [string, 'null']
        hours:
          anyOf:
          - {$ref: '#/components/schemas/Hours'}
          - {type: 'null'}
        schedule:
          type: [string, 'null']
        timezone:
          type: [string, 'null']
        minutes:
          type: [number, 'null']
          maximum: 527040
          minimum: 0.01
        signal:
          enum: [SIGUSR1, SIGUSR2, SIGINT, SIGTERM, SIGHUP]
          type: string
          default: SIGUSR1
        grace_seconds: {type: integer, maximum: 600, minimum: 0, default: 60}
        requeue: {type: boolean, default: false}
        spare: {type: boolean, default: false}
        slurm:
          anyOf:
          - {$ref: '#/components/schemas/Batch'}
          - {type: 'null'}
        name:
          type: [string, 'null']
        stop_first:
          type: [string, 'null']
        wait: {type: boolean, default: true}
      additionalProperties: true
    Suspension:
      type: object
      properties:
        reason:
          type: [string, 'null']
      additionalProperties: false
    TaskCounts:
      type: object
      properties:
        waiting: {type: integer}
        starting: {type: integer}
        running: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer}
        cancelled: {type: integer}
      required: [waiting, starting, running, succeeded, failed, cancelled]
    Tasks:
      description: Some of an array's tasks, of `total` that match. `waiting` has the indices of all that
        do.
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Job'}
        total: {type: integer}
        waiting: {type: string}
      required: [items, total, waiting]
    Tenant:
      description: A tenant. Its `limit` has only the resources that are limited.
      type: object
      properties:
        name: {type: string}
        labs: {type: integer}
        used: {$ref: '#/components/schemas/Amounts'}
        spare: {$ref: '#/components/schemas/Amounts'}
        limit:
          type: object
          additionalProperties: {type: number}
        guarantees:
          type: array
          items: {$ref: '#/components/schemas/Guarantee'}
      required: [name, labs, used, spare, limit, guarantees]
    Timeline:
      type: object
      properties:
        gpu_model: {type: string}
        short_name: {type: string}
        cards: {type: integer}
        guaranteed: {type: integer}
        periods:
          type: array
          items: {$ref: '#/components/schemas/Period'}
      required: [gpu_model, short_name, cards, guaranteed, periods]
    TimelineList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Timeline'}
      required: [items]
    Told:
      description: 'The users who were asked to release something: now, or a short while ago.'
      type: object
      properties:
        told:
          type: array
          items: {type: string}
        told_earlier:
          type: array
          items: {type: string}
        message: {type: string}
      required: [told, told_earlier, message]
    TrashItem:
      description: A deleted lab or volume. A workspace has its `user`, and a `label` that is not its
        name.
      type: object
      properties:
        id: {type: string}
        kind:
          enum: [volume, lab]
          type: string
        lab: {type: string}
        name: {type: string}
        label: {type: string}
        user:
          type: [string, 'null']
        size: {type: number}
        deleted: {type: string}
        deleted_by:
          type: [string, 'null']
        until: {type: string}
        can_purge: {type: boolean}
      required: [id, kind, lab, name, label, user, size, deleted, deleted_by, until, can_purge]
    TrashItemList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/TrashItem'}
      required: [items]
    TrashTotal:
      type: object
      properties:
        count: {type: integer}
        size: {type: number}
      required: [count, size]
    Unused:
      description: A volume that was not used for long, or with a null `volume`, a whole lab.
      type: object
      properties:
        lab: {type: string}
        volume:
          type: [string, 'null']
        people:
          type: array
          items: {type: string}
        size: {type: number}
        last_used: {type: string}
      required: [lab, volume, people, size, last_used]
    UnusedList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Unused'}
      required: [items]
    Upload:
      description: An upload's id and its bytes so far. It has its `file` once it is whole.
      type: object
      properties:
        upload: {type: string}
        received: {type: integer}
        file:
          anyOf:
          - {$ref: '#/components/schemas/Entry'}
          - {type: 'null'}
      required: [upload, received, file]
    Usage:
      type: object
      properties:
        by:
          enum: [tenant, lab, person, job, model]
          type: string
        first_day: {type: string}
        last_day: {type: string}
        items:
          type: array
          items: {$ref: '#/components/schemas/UsageRow'}
        days:
          type: array
          items: {$ref: '#/components/schemas/UsageDay'}
        waits:
          type: array
          items: {$ref: '#/components/schemas/Waits'}
        still_waiting:
          type: array
          items: {$ref: '#/components/schemas/StillWaiting'}
        refused:
          type: array
          items: {$ref: '#/components/schemas/Refused'}
        chose_to_wait:
          type: array
          items: {$ref: '#/components/schemas/Refused'}
        holders:
          type: array
          items: {$ref: '#/components/schemas/CardHolder'}
        cards:
          type: array
          items: {$ref: '#/components/schemas/ModelHistory'}
      required: [by, first_day, last_day, items, days, waits, still_waiting, refused, chose_to_wait, holders]
    UsageDay:
      type: object
      properties:
        date: {type: string}
        cpu: {type: number}
        memory: {type: number}
        vram: {type: number}
        gpus: {type: number}
        spare_cpu: {type: number}
        spare_memory: {type: number}
        spare_vram: {type: number}
        spare_gpus: {type: number}
      required: [date, cpu, memory, vram, gpus, spare_cpu, spare_memory, spare_vram, spare_gpus]
    UsageRow:
      description: What one group reserved. A `_used` figure is what was measured, or null if nothing
        was. Spare work is only in the `spare_` figures. `card_hours` counts a part of a card by its share.
      type: object
      properties:
        tenant: {type: string}
        lab: {type: string}
        person: {type: string}
        name: {type: string}
        model: {type: string}
        cpu_hours: {type: number}
        cpu_peak: {type: number}
        cpu_hours_used:
          type: [number, 'null']
        cpu_peak_used:
          type: [number, 'null']
        memory_gib_hours: {type: number}
        memory_gib_peak: {type: number}
        memory_gib_hours_used:
          type: [number, 'null']
        memory_gib_peak_used:
          type: [number, 'null']
        vram_gib_hours: {type: number}
        vram_gib_peak: {type: number}
        vram_gib_hours_used:
          type: [number, 'null']
        vram_gib_peak_used:
          type: [number, 'null']
        gpu_hours: {type: number}
        gpu_peak: {type: number}
        gpu_hours_used:
          type: [number, 'null']
        gpu_peak_used:
          type: [number, 'null']
        card_hours: {type: number}
        spare_cpu_hours: {type: number}
        spare_memory_gib_hours: {type: number}
        spare_vram_gib_hours: {type: number}
        spare_gpu_hours: {type: number}
        spare_card_hours: {type: number}
        cost: {type: number}
        unpriced_card_hours: {type: number}
        spare_cost: {type: number}
        spare_unpriced_card_hours: {type: number}
        currency: {type: string}
      required: [cpu_hours, cpu_peak, cpu_hours_used, cpu_peak_used, memory_gib_hours, memory_gib_peak,
        memory_gib_hours_used, memory_gib_peak_used, vram_gib_hours, vram_gib_peak, vram_gib_hours_used,
        vram_gib_peak_used, gpu_hours, gpu_peak, gpu_hours_used, gpu_peak_used, card_hours, spare_cpu_hours,
        spare_memory_gib_hours, spare_vram_gib_hours, spare_gpu_hours, spare_card_hours]
    Vendor:
      enum: [nvidia, amd]
      type: string
    Volume:
      description: A data volume, with `read_only` and `warning`, or a workspace, with the keys after
        those.
      type: object
      properties:
        name: {type: string}
        claim: {type: string}
        size: {type: number}
        kind:
          enum: [workspace, data]
          type: string
        storage_class:
          type: [string, 'null']
        access_mode: {type: string}
        deleting: {type: boolean}
        mounted_by:
          type: array
          items: {$ref: '#/components/schemas/Holder'}
        read_only: {type: boolean}
        warning:
          type: [string, 'null']
        label: {type: string}
        user:
          type: [string, 'null']
        notebook: {type: string}
        kept: {type: boolean}
        kept_until:
          type: [string, 'null']
        copy:
          anyOf:
          - {$ref: '#/components/schemas/Copy'}
          - {type: 'null'}
      required: [name, claim, size, kind, storage_class, access_mode, deleting, mounted_by]
    VolumeChanges:
      type: object
      properties:
        size:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        read_only:
          type: [boolean, 'null']
        user:
          type: [string, 'null']
        notebook:
          type: [string, 'null']
      additionalProperties: false
    VolumeList:
      type: object
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Volume'}
      required: [items]
    VolumeOptions:
      type: object
      properties:
        name: {type: string}
        mount_path:
          type: [string, 'null']
        read_only: {type: boolean, default: false}
        size:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        storage_class:
          type: [string, 'null']
      required: [name]
      additionalProperties: false
    Waits:
      description: The waits that ended on one model of card. An empty `model` is no GPU.
      type: object
      properties:
        model: {type: string}
        count: {type: integer}
        median_seconds: {type: number}
        longest_seconds: {type: number}
      required: [model, count, median_seconds, longest_seconds]
    Whose:
      type: object
      properties:
        shared: {type: boolean, default: false}
      additionalProperties: false
    WorkspaceOptions:
      type: object
      properties:
        size:
          type: [number, string, 'null']
          description: MiB, or text such as 4Gi.
        storage_class:
          type: [string, 'null']
      additionalProperties: false
