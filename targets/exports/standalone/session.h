
/* A session holds the model's state, and takes and gives only the other tensors.
 *
 * It serves one call at a time. The sessions of an instance share its weights and its threads, may
 * run at once, and must be destroyed before it is.
 */
#define ${NAME}_SESSION_INPUTS $session_inputs
#define ${NAME}_SESSION_OUTPUTS $session_outputs
#define ${NAME}_SESSION_STATES $states

typedef struct ${name}_session ${name}_session;

/* The state starts empty along an axis that grows, and otherwise as zeros. The first run decides
 * its other sizes. This and copy fail only for lack of memory. */
stair_status ${name}_session_create(const $name *instance, ${name}_session **session);
stair_status ${name}_session_copy(const ${name}_session *session, ${name}_session **copy);
void ${name}_session_destroy(${name}_session *session);

/* These give NULL for a number that is out of range. An output or a state has the shape of its
 * present value, or only zeros in its shape and its bytes while it has none. */
const stair_tensor *${name}_session_input(const ${name}_session *session, int number);
const stair_tensor *${name}_session_output(const ${name}_session *session, int number);
const stair_tensor *${name}_session_state(const ${name}_session *session, int number);

/* Takes ${NAME}_SIZES sizes, of which it reads only those that the session's inputs have, and the
 * address of each input. It sets the address of each output, to memory that lasts until another run
 * has succeeded, so an output may be the next input. A run that fails leaves the state as it was. */
stair_status ${name}_session_run(${name}_session *session, const int64_t *sizes,
                                 const void *const *inputs, const void **outputs);

/* Goes back to the state of a new session. */
void ${name}_session_reset(${name}_session *session);

/* The size of the state along the axis that grows, or 0 if none does. */
int64_t ${name}_session_length(const ${name}_session *session);

/* Keeps the first entries. Each tensor of the state must grow along one axis. */
stair_status ${name}_session_truncate(${name}_session *session, int64_t length);

/* These copy one tensor of the state out, or in. The data is dense. */
stair_status ${name}_session_read_state(${name}_session *session, int number, void *data);
stair_status ${name}_session_write_state(${name}_session *session, int number,
                                         const int64_t *shape, const void *data);

/* The cause of the session's last failure. */
const char *${name}_session_error(const ${name}_session *session);
