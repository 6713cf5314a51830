#pragma OPENCL FP_CONTRACT OFF

static long min_long(long a, long b) { return a < b ? a : b; }
static long max_long(long a, long b) { return a < b ? b : a; }
static long floordiv_long(long a, long b) { return a < 0 ? ~(~a / b) : a / b; }
static long mod_long(long a, long b) { return a < 0 ? b - 1 - ~a % b : a % b; }

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_cumulate(
    global const long *restrict a0, long a0_at,
    global long *restrict a1, long a1_at,
    long n)
{
    a0 += a0_at;
    a1 += a1_at;
    const long bx = get_group_id(0);
    const long q1 = min_long(n, 1);
    for (long n_v1 = 0; n_v1 < q1; n_v1++) {
        const long v1 = a0[n_v1];
        a1[n_v1] = v1;
    }
    const long q2 = max_long(n - 1, 0);
    for (long n_v2 = 0; n_v2 < q2; n_v2++) {
        const long v2 = a1[n_v2];
        const long v3 = a0[n_v2 + 1];
        const long v4 = as_long(as_ulong(v2) + as_ulong(v3));
        a1[n_v2 + 1] = v4;
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_scatter(
    global const long *restrict a0, long a0_at,
    global long *restrict a1, long a1_at,
    global const long *restrict a2, long a2_at,
    global const long *restrict a3, long a3_at,
    long n,
    long size2_)
{
    a0 += a0_at;
    a1 += a1_at;
    a2 += a2_at;
    a3 += a3_at;
    const long bx = get_group_id(0);
    for (long n_v1 = 0; n_v1 < size2_; n_v1++) {
        const long v1 = a0[n_v1];
        a1[n_v1] = v1;
    }
    for (long n_v2 = 0; n_v2 < n; n_v2++) {
        const long v2 = a2[n_v2];
        const long v3 = a3[n_v2];
        if (0 <= v2 && v2 < size2_) a1[v2] = v3;
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_map0(
    global const float *restrict a0, long a0_at,
    global const float *restrict a1, long a1_at,
    global float *restrict a2, long a2_at,
    long n)
{
    a0 += a0_at;
    a1 += a1_at;
    a2 += a2_at;
    const long bx = get_group_id(0);
    const long i_j0 = bx;
    for (long k_l_step = 0; k_l_step < 4; k_l_step++) {
        const float8 v1 = vload8(0, &a0[i_j0 * 36 + k_l_step * 8]);
        const float8 v2 = vload8(0, &a1[k_l_step * 8]);
        const float8 v3 = v1 / v2;
        vstore8(v3, 0, &a2[i_j0 * 36 + k_l_step * 8]);
    }
    const float8 v4 = (float8)(a0[i_j0 * 36 + 32], a0[i_j0 * 36 + 33], a0[i_j0 * 36 + 34], a0[i_j0 * 36 + 35], 0.0f, 0.0f, 0.0f, 0.0f);
    const float8 v5 = (float8)(a1[32], a1[33], a1[34], a1[35], 0.0f, 0.0f, 0.0f, 0.0f);
    const float8 v6 = v4 / v5;
    a2[i_j0 * 36 + 32] = v6.s0;
    a2[i_j0 * 36 + 33] = v6.s1;
    a2[i_j0 * 36 + 34] = v6.s2;
    a2[i_j0 * 36 + 35] = v6.s3;
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_copy0(
    global const float *restrict a0, long a0_at,
    global float *restrict a1, long a1_at,
    long n)
{
    a0 += a0_at;
    a1 += a1_at;
    const long bx = get_group_id(0);
    const long i_j0 = bx / 8;
    const long k0 = bx % 8;
    const float8 v1 = (float8)(0.0f, 1 <= k0 && k0 < 7 ? a0[i_j0 * 36 + k0 * 6 - 6] : 0.0f, 1 <= k0 && k0 < 7 ? a0[i_j0 * 36 + k0 * 6 - 5] : 0.0f, 1 <= k0 && k0 < 7 ? a0[i_j0 * 36 + k0 * 6 - 4] : 0.0f, 1 <= k0 && k0 < 7 ? a0[i_j0 * 36 + k0 * 6 - 3] : 0.0f, 1 <= k0 && k0 < 7 ? a0[i_j0 * 36 + k0 * 6 - 2] : 0.0f, 1 <= k0 && k0 < 7 ? a0[i_j0 * 36 + k0 * 6 - 1] : 0.0f, 0.0f);
    vstore8(v1, 0, &a1[i_j0 * 64 + k0 * 8]);
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_contract0(
    global const float *restrict a0, long a0_at,
    global const float *restrict a1, long a1_at,
    global float *restrict a2, long a2_at,
    long n)
{
    a0 += a0_at;
    a1 += a1_at;
    a2 += a2_at;
    const long bx = get_group_id(0);
    local float t1[288] __attribute__((aligned(16)));
    const long n_h_w0 = bx;
    for (long c = 0; c < 4; c++) {
        for (long r = 0; r < 3; r++) {
            const float8 v1 = (float8)(a0[c * 9 + r * 3], a0[c * 9 + r * 3 + 36], a0[c * 9 + r * 3 + 72], a0[c * 9 + r * 3 + 108], a0[c * 9 + r * 3 + 144], a0[c * 9 + r * 3 + 180], a0[c * 9 + r * 3 + 216], a0[c * 9 + r * 3 + 252]);
            vstore8(v1, 0, &t1[c * 72 + r * 24]);
            const float8 v2 = (float8)(a0[c * 9 + r * 3 + 1], a0[c * 9 + r * 3 + 37], a0[c * 9 + r * 3 + 73], a0[c * 9 + r * 3 + 109], a0[c * 9 + r * 3 + 145], a0[c * 9 + r * 3 + 181], a0[c * 9 + r * 3 + 217], a0[c * 9 + r * 3 + 253]);
            vstore8(v2, 0, &t1[c * 72 + r * 24 + 8]);
            const float8 v3 = (float8)(a0[c * 9 + r * 3 + 2], a0[c * 9 + r * 3 + 38], a0[c * 9 + r * 3 + 74], a0[c * 9 + r * 3 + 110], a0[c * 9 + r * 3 + 146], a0[c * 9 + r * 3 + 182], a0[c * 9 + r * 3 + 218], a0[c * 9 + r * 3 + 254]);
            vstore8(v3, 0, &t1[c * 72 + r * 24 + 16]);
        }
    }
    const long q1 = min_long(n * 36 - n_h_w0 * 9360, 9360);
    const long q2 = floordiv_long(q1 + 7, 8);
    for (long n_h_w1 = 0; n_h_w1 < q2; n_h_w1++) {
        const long q3 = min_long(q1 - n_h_w1 * 8, 8);
        if (8 <= q3) {
            float8 sum1 = (float8)(0.0f);
            float8 sum2 = (float8)(0.0f);
            float8 sum3 = (float8)(0.0f);
            float8 sum4 = (float8)(0.0f);
            float8 sum5 = (float8)(0.0f);
            float8 sum6 = (float8)(0.0f);
            float8 sum7 = (float8)(0.0f);
            float8 sum8 = (float8)(0.0f);
            for (long c = 0; c < 4; c++) {
                float8 sum9 = sum1;
                float8 sum10 = sum2;
                float8 sum11 = sum3;
                float8 sum12 = sum4;
                float8 sum13 = sum5;
                float8 sum14 = sum6;
                float8 sum15 = sum7;
                float8 sum16 = sum8;
                for (long r = 0; r < 3; r++) {
                    const long q4 = (n_h_w1 * 2) / 9;
                    const long q5 = (n_h_w1 * 4) / 3;
                    const float v4 = a1[n_h_w0 * 66560 + q4 * 208 + q5 * 2 + n_h_w1 * 8 + c * 64 + r * 8];
                    const float8 v5 = vload8(0, &t1[c * 72 + r * 24]);
                    const float8 v6 = fma((float8)(v4), v5, sum9);
                    const float v7 = a1[n_h_w0 * 66560 + q4 * 208 + q5 * 2 + n_h_w1 * 8 + c * 64 + r * 8 + 1];
                    const float8 v8 = fma((float8)(v7), v5, sum10);
                    const long q6 = (n_h_w1 * 4 + 1) / 3;
                    const long q7 = q6 % 6;
                    const long q8 = (n_h_w1 * 4 + 1) % 3;
                    const float v9 = a1[n_h_w0 * 66560 + q7 * 8 + q4 * 256 + q8 * 2 + c * 64 + r * 8];
                    const float8 v10 = fma((float8)(v9), v5, sum11);
                    const float v11 = a1[n_h_w0 * 66560 + q7 * 8 + q4 * 256 + q8 * 2 + c * 64 + r * 8 + 1];
                    const float8 v12 = fma((float8)(v11), v5, sum12);
                    const long q9 = (n_h_w1 * 2 + 1) / 9;
                    const long q10 = (n_h_w1 * 4 + 2) / 3;
                    const float v13 = a1[n_h_w0 * 66560 + q9 * 208 + q10 * 2 + n_h_w1 * 8 + c * 64 + r * 8 + 4];
                    const float8 v14 = fma((float8)(v13), v5, sum13);
                    const float v15 = a1[n_h_w0 * 66560 + q9 * 208 + q10 * 2 + n_h_w1 * 8 + c * 64 + r * 8 + 5];
                    const float8 v16 = fma((float8)(v15), v5, sum14);
                    const long q11 = (q5 + 1) % 6;
                    const long q12 = (n_h_w1 * 4) % 3;
                    const float v17 = a1[n_h_w0 * 66560 + q11 * 8 + q9 * 256 + q12 * 2 + c * 64 + r * 8];
                    const float8 v18 = fma((float8)(v17), v5, sum15);
                    const float v19 = a1[n_h_w0 * 66560 + q11 * 8 + q9 * 256 + q12 * 2 + c * 64 + r * 8 + 1];
                    const float8 v20 = fma((float8)(v19), v5, sum16);
                    const float8 v21 = vload8(0, &t1[c * 72 + r * 24 + 8]);
                    const float8 v22 = fma((float8)(v7), v21, v6);
                    const float v23 = a1[n_h_w0 * 66560 + q4 * 208 + q5 * 2 + n_h_w1 * 8 + c * 64 + r * 8 + 2];
                    const float8 v24 = fma((float8)(v23), v21, v8);
                    const float8 v25 = fma((float8)(v11), v21, v10);
                    const float v26 = a1[n_h_w0 * 66560 + q7 * 8 + q4 * 256 + q8 * 2 + c * 64 + r * 8 + 2];
                    const float8 v27 = fma((float8)(v26), v21, v12);
                    const float8 v28 = fma((float8)(v15), v21, v14);
                    const float v29 = a1[n_h_w0 * 66560 + q9 * 208 + q10 * 2 + n_h_w1 * 8 + c * 64 + r * 8 + 6];
                    const float8 v30 = fma((float8)(v29), v21, v16);
                    const float8 v31 = fma((float8)(v19), v21, v18);
                    const float v32 = a1[n_h_w0 * 66560 + q11 * 8 + q9 * 256 + q12 * 2 + c * 64 + r * 8 + 2];
                    const float8 v33 = fma((float8)(v32), v21, v20);
                    const float8 v34 = vload8(0, &t1[c * 72 + r * 24 + 16]);
                    const float8 v35 = fma((float8)(v23), v34, v22);
                    const float v36 = a1[n_h_w0 * 66560 + q4 * 208 + q5 * 2 + n_h_w1 * 8 + c * 64 + r * 8 + 3];
                    const float8 v37 = fma((float8)(v36), v34, v24);
                    const float8 v38 = fma((float8)(v26), v34, v25);
                    const float v39 = a1[n_h_w0 * 66560 + q7 * 8 + q4 * 256 + q8 * 2 + c * 64 + r * 8 + 3];
                    const float8 v40 = fma((float8)(v39), v34, v27);
                    const float8 v41 = fma((float8)(v29), v34, v28);
                    const float v42 = a1[n_h_w0 * 66560 + q9 * 208 + q10 * 2 + n_h_w1 * 8 + c * 64 + r * 8 + 7];
                    const float8 v43 = fma((float8)(v42), v34, v30);
                    const float8 v44 = fma((float8)(v32), v34, v31);
                    const float v45 = a1[n_h_w0 * 66560 + q11 * 8 + q9 * 256 + q12 * 2 + c * 64 + r * 8 + 3];
                    const float8 v46 = fma((float8)(v45), v34, v33);
                    sum9 = v35;
                    sum10 = v37;
                    sum11 = v38;
                    sum12 = v40;
                    sum13 = v41;
                    sum14 = v43;
                    sum15 = v44;
                    sum16 = v46;
                }
                sum1 = sum9;
                sum2 = sum10;
                sum3 = sum11;
                sum4 = sum12;
                sum5 = sum13;
                sum6 = sum14;
                sum7 = sum15;
                sum8 = sum16;
            }
            const int8 v47 = sum1 <= (float8)(0.0f);
            const float8 v48 = v47 ? (float8)(0.0f) : sum1;
            const long q13 = (n_h_w1 * 2) / 9;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8] = v48.s0;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 36] = v48.s1;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 72] = v48.s2;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 108] = v48.s3;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 144] = v48.s4;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 180] = v48.s5;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 216] = v48.s6;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 252] = v48.s7;
            const int8 v49 = sum2 <= (float8)(0.0f);
            const float8 v50 = v49 ? (float8)(0.0f) : sum2;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 1] = v50.s0;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 37] = v50.s1;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 73] = v50.s2;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 109] = v50.s3;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 145] = v50.s4;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 181] = v50.s5;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 217] = v50.s6;
            a2[n_h_w0 * 74880 + q13 * 252 + n_h_w1 * 8 + 253] = v50.s7;
            const int8 v51 = sum3 <= (float8)(0.0f);
            const float8 v52 = v51 ? (float8)(0.0f) : sum3;
            const long q14 = (n_h_w1 * 4 + 1) / 3;
            const long q15 = q14 % 6;
            const long q16 = (n_h_w1 * 4 + 1) % 3;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2] = v52.s0;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 36] = v52.s1;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 72] = v52.s2;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 108] = v52.s3;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 144] = v52.s4;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 180] = v52.s5;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 216] = v52.s6;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 252] = v52.s7;
            const int8 v53 = sum4 <= (float8)(0.0f);
            const float8 v54 = v53 ? (float8)(0.0f) : sum4;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 1] = v54.s0;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 37] = v54.s1;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 73] = v54.s2;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 109] = v54.s3;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 145] = v54.s4;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 181] = v54.s5;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 217] = v54.s6;
            a2[n_h_w0 * 74880 + q15 * 6 + q13 * 288 + q16 * 2 + 253] = v54.s7;
            const int8 v55 = sum5 <= (float8)(0.0f);
            const float8 v56 = v55 ? (float8)(0.0f) : sum5;
            const long q17 = (n_h_w1 * 2 + 1) / 9;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 4] = v56.s0;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 40] = v56.s1;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 76] = v56.s2;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 112] = v56.s3;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 148] = v56.s4;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 184] = v56.s5;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 220] = v56.s6;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 256] = v56.s7;
            const int8 v57 = sum6 <= (float8)(0.0f);
            const float8 v58 = v57 ? (float8)(0.0f) : sum6;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 5] = v58.s0;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 41] = v58.s1;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 77] = v58.s2;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 113] = v58.s3;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 149] = v58.s4;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 185] = v58.s5;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 221] = v58.s6;
            a2[n_h_w0 * 74880 + q17 * 252 + n_h_w1 * 8 + 257] = v58.s7;
            const int8 v59 = sum7 <= (float8)(0.0f);
            const float8 v60 = v59 ? (float8)(0.0f) : sum7;
            const long q18 = (n_h_w1 * 4) / 3;
            const long q19 = (q18 + 1) % 6;
            const long q20 = (n_h_w1 * 4) % 3;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2] = v60.s0;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 36] = v60.s1;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 72] = v60.s2;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 108] = v60.s3;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 144] = v60.s4;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 180] = v60.s5;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 216] = v60.s6;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 252] = v60.s7;
            const int8 v61 = sum8 <= (float8)(0.0f);
            const float8 v62 = v61 ? (float8)(0.0f) : sum8;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 1] = v62.s0;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 37] = v62.s1;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 73] = v62.s2;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 109] = v62.s3;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 145] = v62.s4;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 181] = v62.s5;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 217] = v62.s6;
            a2[n_h_w0 * 74880 + q19 * 6 + q17 * 288 + q20 * 2 + 253] = v62.s7;
        } else {
            if (1 <= q3) {
                float8 sum17 = (float8)(0.0f);
                float8 sum18 = (float8)(0.0f);
                float8 sum19 = (float8)(0.0f);
                float8 sum20 = (float8)(0.0f);
                float8 sum21 = (float8)(0.0f);
                float8 sum22 = (float8)(0.0f);
                float8 sum23 = (float8)(0.0f);
                float8 sum24 = (float8)(0.0f);
                for (long c = 0; c < 4; c++) {
                    float8 sum25 = sum17;
                    float8 sum26 = sum18;
                    float8 sum27 = sum19;
                    float8 sum28 = sum20;
                    float8 sum29 = sum21;
                    float8 sum30 = sum22;
                    float8 sum31 = sum23;
                    float8 sum32 = sum24;
                    for (long r = 0; r < 3; r++) {
                        const long q21 = (n_h_w1 * 2) / 9;
                        const long q22 = (n_h_w1 * 4) / 3;
                        const float v63 = a1[n_h_w0 * 66560 + q21 * 208 + q22 * 2 + n_h_w1 * 8 + c * 64 + r * 8];
                        const float8 v64 = vload8(0, &t1[c * 72 + r * 24]);
                        const float8 v65 = fma((float8)(v63), v64, sum25);
                        const long q23 = min_long(q3 - 1, 1);
                        const long q24 = floordiv_long(q23 + n_h_w1 * 8, 36);
                        const long q25 = floordiv_long(q23 + n_h_w1 * 8, 6);
                        const float v66 = a1[n_h_w0 * 66560 + q24 * 208 + q25 * 2 + q23 + n_h_w1 * 8 + c * 64 + r * 8];
                        const float8 v67 = fma((float8)(v66), v64, sum26);
                        const long q26 = min_long(q3 - 1, 2);
                        const long q27 = floordiv_long(q26 + n_h_w1 * 8, 36);
                        const long q28 = floordiv_long(q26 + n_h_w1 * 8, 6);
                        const float v68 = a1[n_h_w0 * 66560 + q27 * 208 + q28 * 2 + q26 + n_h_w1 * 8 + c * 64 + r * 8];
                        const float8 v69 = fma((float8)(v68), v64, sum27);
                        const long q29 = min_long(q3 - 1, 3);
                        const long q30 = floordiv_long(q29 + n_h_w1 * 8, 36);
                        const long q31 = floordiv_long(q29 + n_h_w1 * 8, 6);
                        const float v70 = a1[n_h_w0 * 66560 + q30 * 208 + q31 * 2 + q29 + n_h_w1 * 8 + c * 64 + r * 8];
                        const float8 v71 = fma((float8)(v70), v64, sum28);
                        const long q32 = min_long(q3 - 1, 4);
                        const long q33 = floordiv_long(q32 + n_h_w1 * 8, 36);
                        const long q34 = floordiv_long(q32 + n_h_w1 * 8, 6);
                        const float v72 = a1[n_h_w0 * 66560 + q33 * 208 + q34 * 2 + q32 + n_h_w1 * 8 + c * 64 + r * 8];
                        const float8 v73 = fma((float8)(v72), v64, sum29);
                        const long q35 = min_long(q3 - 1, 5);
                        const long q36 = floordiv_long(q35 + n_h_w1 * 8, 36);
                        const long q37 = floordiv_long(q35 + n_h_w1 * 8, 6);
                        const float v74 = a1[n_h_w0 * 66560 + q36 * 208 + q37 * 2 + q35 + n_h_w1 * 8 + c * 64 + r * 8];
                        const float8 v75 = fma((float8)(v74), v64, sum30);
                        const long q38 = min_long(q3 - 1, 6);
                        const long q39 = floordiv_long(q38 + n_h_w1 * 8, 36);
                        const long q40 = floordiv_long(q38 + n_h_w1 * 8, 6);
                        const float v76 = a1[n_h_w0 * 66560 + q39 * 208 + q40 * 2 + q38 + n_h_w1 * 8 + c * 64 + r * 8];
                        const float8 v77 = fma((float8)(v76), v64, sum31);
                        const long q41 = floordiv_long(q3 + n_h_w1 * 8 + 5, 6);
                        const long q42 = mod_long(q41 + 5, 6);
                        const long q43 = floordiv_long(q3 + n_h_w1 * 8 + 35, 36);
                        const long q44 = mod_long(q3 + n_h_w1 * 8 + 5, 6);
                        const float v78 = a1[n_h_w0 * 66560 + q42 * 8 + q43 * 256 + q44 + c * 64 + r * 8 - 256];
                        const float8 v79 = fma((float8)(v78), v64, sum32);
                        const float v80 = a1[n_h_w0 * 66560 + q21 * 208 + q22 * 2 + n_h_w1 * 8 + c * 64 + r * 8 + 1];
                        const float8 v81 = vload8(0, &t1[c * 72 + r * 24 + 8]);
                        const float8 v82 = fma((float8)(v80), v81, v65);
                        const float v83 = a1[n_h_w0 * 66560 + q24 * 208 + q25 * 2 + q23 + n_h_w1 * 8 + c * 64 + r * 8 + 1];
                        const float8 v84 = fma((float8)(v83), v81, v67);
                        const float v85 = a1[n_h_w0 * 66560 + q27 * 208 + q28 * 2 + q26 + n_h_w1 * 8 + c * 64 + r * 8 + 1];
                        const float8 v86 = fma((float8)(v85), v81, v69);
                        const float v87 = a1[n_h_w0 * 66560 + q30 * 208 + q31 * 2 + q29 + n_h_w1 * 8 + c * 64 + r * 8 + 1];
                        const float8 v88 = fma((float8)(v87), v81, v71);
                        const float v89 = a1[n_h_w0 * 66560 + q33 * 208 + q34 * 2 + q32 + n_h_w1 * 8 + c * 64 + r * 8 + 1];
                        const float8 v90 = fma((float8)(v89), v81, v73);
                        const float v91 = a1[n_h_w0 * 66560 + q36 * 208 + q37 * 2 + q35 + n_h_w1 * 8 + c * 64 + r * 8 + 1];
                        const float8 v92 = fma((float8)(v91), v81, v75);
                        const float v93 = a1[n_h_w0 * 66560 + q39 * 208 + q40 * 2 + q38 + n_h_w1 * 8 + c * 64 + r * 8 + 1];
                        const float8 v94 = fma((float8)(v93), v81, v77);
                        const float v95 = a1[n_h_w0 * 66560 + q42 * 8 + q43 * 256 + q44 + c * 64 + r * 8 - 255];
                        const float8 v96 = fma((float8)(v95), v81, v79);
                        const float v97 = a1[n_h_w0 * 66560 + q21 * 208 + q22 * 2 + n_h_w1 * 8 + c * 64 + r * 8 + 2];
                        const float8 v98 = vload8(0, &t1[c * 72 + r * 24 + 16]);
                        const float8 v99 = fma((float8)(v97), v98, v82);
                        const float v100 = a1[n_h_w0 * 66560 + q24 * 208 + q25 * 2 + q23 + n_h_w1 * 8 + c * 64 + r * 8 + 2];
                        const float8 v101 = fma((float8)(v100), v98, v84);
                        const float v102 = a1[n_h_w0 * 66560 + q27 * 208 + q28 * 2 + q26 + n_h_w1 * 8 + c * 64 + r * 8 + 2];
                        const float8 v103 = fma((float8)(v102), v98, v86);
                        const float v104 = a1[n_h_w0 * 66560 + q30 * 208 + q31 * 2 + q29 + n_h_w1 * 8 + c * 64 + r * 8 + 2];
                        const float8 v105 = fma((float8)(v104), v98, v88);
                        const float v106 = a1[n_h_w0 * 66560 + q33 * 208 + q34 * 2 + q32 + n_h_w1 * 8 + c * 64 + r * 8 + 2];
                        const float8 v107 = fma((float8)(v106), v98, v90);
                        const float v108 = a1[n_h_w0 * 66560 + q36 * 208 + q37 * 2 + q35 + n_h_w1 * 8 + c * 64 + r * 8 + 2];
                        const float8 v109 = fma((float8)(v108), v98, v92);
                        const float v110 = a1[n_h_w0 * 66560 + q39 * 208 + q40 * 2 + q38 + n_h_w1 * 8 + c * 64 + r * 8 + 2];
                        const float8 v111 = fma((float8)(v110), v98, v94);
                        const float v112 = a1[n_h_w0 * 66560 + q42 * 8 + q43 * 256 + q44 + c * 64 + r * 8 - 254];
                        const float8 v113 = fma((float8)(v112), v98, v96);
                        sum25 = v99;
                        sum26 = v101;
                        sum27 = v103;
                        sum28 = v105;
                        sum29 = v107;
                        sum30 = v109;
                        sum31 = v111;
                        sum32 = v113;
                    }
                    sum17 = sum25;
                    sum18 = sum26;
                    sum19 = sum27;
                    sum20 = sum28;
                    sum21 = sum29;
                    sum22 = sum30;
                    sum23 = sum31;
                    sum24 = sum32;
                }
                const int8 v114 = sum17 <= (float8)(0.0f);
                const float8 v115 = v114 ? (float8)(0.0f) : sum17;
                const long q45 = (n_h_w1 * 2) / 9;
                a2[n_h_w0 * 74880 + q45 * 252 + n_h_w1 * 8] = v115.s0;
                a2[n_h_w0 * 74880 + q45 * 252 + n_h_w1 * 8 + 36] = v115.s1;
                a2[n_h_w0 * 74880 + q45 * 252 + n_h_w1 * 8 + 72] = v115.s2;
                a2[n_h_w0 * 74880 + q45 * 252 + n_h_w1 * 8 + 108] = v115.s3;
                a2[n_h_w0 * 74880 + q45 * 252 + n_h_w1 * 8 + 144] = v115.s4;
                a2[n_h_w0 * 74880 + q45 * 252 + n_h_w1 * 8 + 180] = v115.s5;
                a2[n_h_w0 * 74880 + q45 * 252 + n_h_w1 * 8 + 216] = v115.s6;
                a2[n_h_w0 * 74880 + q45 * 252 + n_h_w1 * 8 + 252] = v115.s7;
                const int8 v116 = sum18 <= (float8)(0.0f);
                const float8 v117 = v116 ? (float8)(0.0f) : sum18;
                const long q46 = min_long(q3 - 1, 1);
                const long q47 = floordiv_long(q46 + n_h_w1 * 8, 36);
                if (2 <= q3) a2[n_h_w0 * 74880 + q47 * 252 + q46 + n_h_w1 * 8] = v117.s0;
                if (2 <= q3) a2[n_h_w0 * 74880 + q47 * 252 + q46 + n_h_w1 * 8 + 36] = v117.s1;
                if (2 <= q3) a2[n_h_w0 * 74880 + q47 * 252 + q46 + n_h_w1 * 8 + 72] = v117.s2;
                if (2 <= q3) a2[n_h_w0 * 74880 + q47 * 252 + q46 + n_h_w1 * 8 + 108] = v117.s3;
                if (2 <= q3) a2[n_h_w0 * 74880 + q47 * 252 + q46 + n_h_w1 * 8 + 144] = v117.s4;
                if (2 <= q3) a2[n_h_w0 * 74880 + q47 * 252 + q46 + n_h_w1 * 8 + 180] = v117.s5;
                if (2 <= q3) a2[n_h_w0 * 74880 + q47 * 252 + q46 + n_h_w1 * 8 + 216] = v117.s6;
                if (2 <= q3) a2[n_h_w0 * 74880 + q47 * 252 + q46 + n_h_w1 * 8 + 252] = v117.s7;
                const int8 v118 = sum19 <= (float8)(0.0f);
                const float8 v119 = v118 ? (float8)(0.0f) : sum19;
                const long q48 = min_long(q3 - 1, 2);
                const long q49 = floordiv_long(q48 + n_h_w1 * 8, 36);
                if (3 <= q3) a2[n_h_w0 * 74880 + q49 * 252 + q48 + n_h_w1 * 8] = v119.s0;
                if (3 <= q3) a2[n_h_w0 * 74880 + q49 * 252 + q48 + n_h_w1 * 8 + 36] = v119.s1;
                if (3 <= q3) a2[n_h_w0 * 74880 + q49 * 252 + q48 + n_h_w1 * 8 + 72] = v119.s2;
                if (3 <= q3) a2[n_h_w0 * 74880 + q49 * 252 + q48 + n_h_w1 * 8 + 108] = v119.s3;
                if (3 <= q3) a2[n_h_w0 * 74880 + q49 * 252 + q48 + n_h_w1 * 8 + 144] = v119.s4;
                if (3 <= q3) a2[n_h_w0 * 74880 + q49 * 252 + q48 + n_h_w1 * 8 + 180] = v119.s5;
                if (3 <= q3) a2[n_h_w0 * 74880 + q49 * 252 + q48 + n_h_w1 * 8 + 216] = v119.s6;
                if (3 <= q3) a2[n_h_w0 * 74880 + q49 * 252 + q48 + n_h_w1 * 8 + 252] = v119.s7;
                const int8 v120 = sum20 <= (float8)(0.0f);
                const float8 v121 = v120 ? (float8)(0.0f) : sum20;
                const long q50 = min_long(q3 - 1, 3);
                const long q51 = floordiv_long(q50 + n_h_w1 * 8, 36);
                if (4 <= q3) a2[n_h_w0 * 74880 + q51 * 252 + q50 + n_h_w1 * 8] = v121.s0;
                if (4 <= q3) a2[n_h_w0 * 74880 + q51 * 252 + q50 + n_h_w1 * 8 + 36] = v121.s1;
                if (4 <= q3) a2[n_h_w0 * 74880 + q51 * 252 + q50 + n_h_w1 * 8 + 72] = v121.s2;
                if (4 <= q3) a2[n_h_w0 * 74880 + q51 * 252 + q50 + n_h_w1 * 8 + 108] = v121.s3;
                if (4 <= q3) a2[n_h_w0 * 74880 + q51 * 252 + q50 + n_h_w1 * 8 + 144] = v121.s4;
                if (4 <= q3) a2[n_h_w0 * 74880 + q51 * 252 + q50 + n_h_w1 * 8 + 180] = v121.s5;
                if (4 <= q3) a2[n_h_w0 * 74880 + q51 * 252 + q50 + n_h_w1 * 8 + 216] = v121.s6;
                if (4 <= q3) a2[n_h_w0 * 74880 + q51 * 252 + q50 + n_h_w1 * 8 + 252] = v121.s7;
                const int8 v122 = sum21 <= (float8)(0.0f);
                const float8 v123 = v122 ? (float8)(0.0f) : sum21;
                const long q52 = min_long(q3 - 1, 4);
                const long q53 = floordiv_long(q52 + n_h_w1 * 8, 36);
                if (5 <= q3) a2[n_h_w0 * 74880 + q53 * 252 + q52 + n_h_w1 * 8] = v123.s0;
                if (5 <= q3) a2[n_h_w0 * 74880 + q53 * 252 + q52 + n_h_w1 * 8 + 36] = v123.s1;
                if (5 <= q3) a2[n_h_w0 * 74880 + q53 * 252 + q52 + n_h_w1 * 8 + 72] = v123.s2;
                if (5 <= q3) a2[n_h_w0 * 74880 + q53 * 252 + q52 + n_h_w1 * 8 + 108] = v123.s3;
                if (5 <= q3) a2[n_h_w0 * 74880 + q53 * 252 + q52 + n_h_w1 * 8 + 144] = v123.s4;
                if (5 <= q3) a2[n_h_w0 * 74880 + q53 * 252 + q52 + n_h_w1 * 8 + 180] = v123.s5;
                if (5 <= q3) a2[n_h_w0 * 74880 + q53 * 252 + q52 + n_h_w1 * 8 + 216] = v123.s6;
                if (5 <= q3) a2[n_h_w0 * 74880 + q53 * 252 + q52 + n_h_w1 * 8 + 252] = v123.s7;
                const int8 v124 = sum22 <= (float8)(0.0f);
                const float8 v125 = v124 ? (float8)(0.0f) : sum22;
                const long q54 = min_long(q3 - 1, 5);
                const long q55 = floordiv_long(q54 + n_h_w1 * 8, 36);
                if (6 <= q3) a2[n_h_w0 * 74880 + q55 * 252 + q54 + n_h_w1 * 8] = v125.s0;
                if (6 <= q3) a2[n_h_w0 * 74880 + q55 * 252 + q54 + n_h_w1 * 8 + 36] = v125.s1;
                if (6 <= q3) a2[n_h_w0 * 74880 + q55 * 252 + q54 + n_h_w1 * 8 + 72] = v125.s2;
                if (6 <= q3) a2[n_h_w0 * 74880 + q55 * 252 + q54 + n_h_w1 * 8 + 108] = v125.s3;
                if (6 <= q3) a2[n_h_w0 * 74880 + q55 * 252 + q54 + n_h_w1 * 8 + 144] = v125.s4;
                if (6 <= q3) a2[n_h_w0 * 74880 + q55 * 252 + q54 + n_h_w1 * 8 + 180] = v125.s5;
                if (6 <= q3) a2[n_h_w0 * 74880 + q55 * 252 + q54 + n_h_w1 * 8 + 216] = v125.s6;
                if (6 <= q3) a2[n_h_w0 * 74880 + q55 * 252 + q54 + n_h_w1 * 8 + 252] = v125.s7;
                const int8 v126 = sum23 <= (float8)(0.0f);
                const float8 v127 = v126 ? (float8)(0.0f) : sum23;
                const long q56 = min_long(q3 - 1, 6);
                const long q57 = floordiv_long(q56 + n_h_w1 * 8, 36);
                if (7 <= q3) a2[n_h_w0 * 74880 + q57 * 252 + q56 + n_h_w1 * 8] = v127.s0;
                if (7 <= q3) a2[n_h_w0 * 74880 + q57 * 252 + q56 + n_h_w1 * 8 + 36] = v127.s1;
                if (7 <= q3) a2[n_h_w0 * 74880 + q57 * 252 + q56 + n_h_w1 * 8 + 72] = v127.s2;
                if (7 <= q3) a2[n_h_w0 * 74880 + q57 * 252 + q56 + n_h_w1 * 8 + 108] = v127.s3;
                if (7 <= q3) a2[n_h_w0 * 74880 + q57 * 252 + q56 + n_h_w1 * 8 + 144] = v127.s4;
                if (7 <= q3) a2[n_h_w0 * 74880 + q57 * 252 + q56 + n_h_w1 * 8 + 180] = v127.s5;
                if (7 <= q3) a2[n_h_w0 * 74880 + q57 * 252 + q56 + n_h_w1 * 8 + 216] = v127.s6;
                if (7 <= q3) a2[n_h_w0 * 74880 + q57 * 252 + q56 + n_h_w1 * 8 + 252] = v127.s7;
                const int8 v128 = sum24 <= (float8)(0.0f);
                const float8 v129 = v128 ? (float8)(0.0f) : sum24;
                const long q58 = floordiv_long(q3 + n_h_w1 * 8 + 5, 6);
                const long q59 = mod_long(q58 + 5, 6);
                const long q60 = floordiv_long(q3 + n_h_w1 * 8 + 35, 36);
                const long q61 = mod_long(q3 + n_h_w1 * 8 + 5, 6);
                if (8 <= q3) a2[n_h_w0 * 74880 + q59 * 6 + q60 * 288 + q61 - 288] = v129.s0;
                if (8 <= q3) a2[n_h_w0 * 74880 + q59 * 6 + q60 * 288 + q61 - 252] = v129.s1;
                if (8 <= q3) a2[n_h_w0 * 74880 + q59 * 6 + q60 * 288 + q61 - 216] = v129.s2;
                if (8 <= q3) a2[n_h_w0 * 74880 + q59 * 6 + q60 * 288 + q61 - 180] = v129.s3;
                if (8 <= q3) a2[n_h_w0 * 74880 + q59 * 6 + q60 * 288 + q61 - 144] = v129.s4;
                if (8 <= q3) a2[n_h_w0 * 74880 + q59 * 6 + q60 * 288 + q61 - 108] = v129.s5;
                if (8 <= q3) a2[n_h_w0 * 74880 + q59 * 6 + q60 * 288 + q61 - 72] = v129.s6;
                if (8 <= q3) a2[n_h_w0 * 74880 + q59 * 6 + q60 * 288 + q61 - 36] = v129.s7;
            }
        }
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_contract1(
    global const float *restrict a0, long a0_at,
    global const float *restrict a1, long a1_at,
    global float *restrict a2, long a2_at,
    long n)
{
    a0 += a0_at;
    a1 += a1_at;
    a2 += a2_at;
    const long bx = get_group_id(0);
    const long m0 = bx;
    const long q1 = min_long(n - m0 * 6, 6);
    if (6 <= q1) {
        float8 sum1 = (float8)(0.0f);
        float8 sum2 = (float8)(0.0f);
        float8 sum3 = (float8)(0.0f);
        float8 sum4 = (float8)(0.0f);
        float8 sum5 = (float8)(0.0f);
        float8 sum6 = (float8)(0.0f);
        float8 sum7 = (float8)(0.0f);
        float8 sum8 = (float8)(0.0f);
        float8 sum9 = (float8)(0.0f);
        float8 sum10 = (float8)(0.0f);
        float8 sum11 = (float8)(0.0f);
        float8 sum12 = (float8)(0.0f);
        for (long k = 0; k < 72; k++) {
            const float v1 = a0[m0 * 1728 + k * 4];
            const float8 v2 = vload8(0, &a1[k * 64]);
            const float8 v3 = fma((float8)(v1), v2, sum1);
            const float8 v4 = vload8(0, &a1[k * 64 + 8]);
            const float8 v5 = fma((float8)(v1), v4, sum2);
            const float v6 = a0[m0 * 1728 + k * 4 + 288];
            const float8 v7 = fma((float8)(v6), v2, sum3);
            const float8 v8 = fma((float8)(v6), v4, sum4);
            const float v9 = a0[m0 * 1728 + k * 4 + 576];
            const float8 v10 = fma((float8)(v9), v2, sum5);
            const float8 v11 = fma((float8)(v9), v4, sum6);
            const float v12 = a0[m0 * 1728 + k * 4 + 864];
            const float8 v13 = fma((float8)(v12), v2, sum7);
            const float8 v14 = fma((float8)(v12), v4, sum8);
            const float v15 = a0[m0 * 1728 + k * 4 + 1152];
            const float8 v16 = fma((float8)(v15), v2, sum9);
            const float8 v17 = fma((float8)(v15), v4, sum10);
            const float v18 = a0[m0 * 1728 + k * 4 + 1440];
            const float8 v19 = fma((float8)(v18), v2, sum11);
            const float8 v20 = fma((float8)(v18), v4, sum12);
            const float v21 = a0[m0 * 1728 + k * 4 + 1];
            const float8 v22 = vload8(0, &a1[k * 64 + 16]);
            const float8 v23 = fma((float8)(v21), v22, v3);
            const float8 v24 = vload8(0, &a1[k * 64 + 24]);
            const float8 v25 = fma((float8)(v21), v24, v5);
            const float v26 = a0[m0 * 1728 + k * 4 + 289];
            const float8 v27 = fma((float8)(v26), v22, v7);
            const float8 v28 = fma((float8)(v26), v24, v8);
            const float v29 = a0[m0 * 1728 + k * 4 + 577];
            const float8 v30 = fma((float8)(v29), v22, v10);
            const float8 v31 = fma((float8)(v29), v24, v11);
            const float v32 = a0[m0 * 1728 + k * 4 + 865];
            const float8 v33 = fma((float8)(v32), v22, v13);
            const float8 v34 = fma((float8)(v32), v24, v14);
            const float v35 = a0[m0 * 1728 + k * 4 + 1153];
            const float8 v36 = fma((float8)(v35), v22, v16);
            const float8 v37 = fma((float8)(v35), v24, v17);
            const float v38 = a0[m0 * 1728 + k * 4 + 1441];
            const float8 v39 = fma((float8)(v38), v22, v19);
            const float8 v40 = fma((float8)(v38), v24, v20);
            const float v41 = a0[m0 * 1728 + k * 4 + 2];
            const float8 v42 = vload8(0, &a1[k * 64 + 32]);
            const float8 v43 = fma((float8)(v41), v42, v23);
            const float8 v44 = vload8(0, &a1[k * 64 + 40]);
            const float8 v45 = fma((float8)(v41), v44, v25);
            const float v46 = a0[m0 * 1728 + k * 4 + 290];
            const float8 v47 = fma((float8)(v46), v42, v27);
            const float8 v48 = fma((float8)(v46), v44, v28);
            const float v49 = a0[m0 * 1728 + k * 4 + 578];
            const float8 v50 = fma((float8)(v49), v42, v30);
            const float8 v51 = fma((float8)(v49), v44, v31);
            const float v52 = a0[m0 * 1728 + k * 4 + 866];
            const float8 v53 = fma((float8)(v52), v42, v33);
            const float8 v54 = fma((float8)(v52), v44, v34);
            const float v55 = a0[m0 * 1728 + k * 4 + 1154];
            const float8 v56 = fma((float8)(v55), v42, v36);
            const float8 v57 = fma((float8)(v55), v44, v37);
            const float v58 = a0[m0 * 1728 + k * 4 + 1442];
            const float8 v59 = fma((float8)(v58), v42, v39);
            const float8 v60 = fma((float8)(v58), v44, v40);
            const float v61 = a0[m0 * 1728 + k * 4 + 3];
            const float8 v62 = vload8(0, &a1[k * 64 + 48]);
            const float8 v63 = fma((float8)(v61), v62, v43);
            const float8 v64 = vload8(0, &a1[k * 64 + 56]);
            const float8 v65 = fma((float8)(v61), v64, v45);
            const float v66 = a0[m0 * 1728 + k * 4 + 291];
            const float8 v67 = fma((float8)(v66), v62, v47);
            const float8 v68 = fma((float8)(v66), v64, v48);
            const float v69 = a0[m0 * 1728 + k * 4 + 579];
            const float8 v70 = fma((float8)(v69), v62, v50);
            const float8 v71 = fma((float8)(v69), v64, v51);
            const float v72 = a0[m0 * 1728 + k * 4 + 867];
            const float8 v73 = fma((float8)(v72), v62, v53);
            const float8 v74 = fma((float8)(v72), v64, v54);
            const float v75 = a0[m0 * 1728 + k * 4 + 1155];
            const float8 v76 = fma((float8)(v75), v62, v56);
            const float8 v77 = fma((float8)(v75), v64, v57);
            const float v78 = a0[m0 * 1728 + k * 4 + 1443];
            const float8 v79 = fma((float8)(v78), v62, v59);
            const float8 v80 = fma((float8)(v78), v64, v60);
            sum1 = v63;
            sum2 = v65;
            sum3 = v67;
            sum4 = v68;
            sum5 = v70;
            sum6 = v71;
            sum7 = v73;
            sum8 = v74;
            sum9 = v76;
            sum10 = v77;
            sum11 = v79;
            sum12 = v80;
        }
        vstore8(sum1, 0, &a2[m0 * 96]);
        vstore8(sum2, 0, &a2[m0 * 96 + 8]);
        vstore8(sum3, 0, &a2[m0 * 96 + 16]);
        vstore8(sum4, 0, &a2[m0 * 96 + 24]);
        vstore8(sum5, 0, &a2[m0 * 96 + 32]);
        vstore8(sum6, 0, &a2[m0 * 96 + 40]);
        vstore8(sum7, 0, &a2[m0 * 96 + 48]);
        vstore8(sum8, 0, &a2[m0 * 96 + 56]);
        vstore8(sum9, 0, &a2[m0 * 96 + 64]);
        vstore8(sum10, 0, &a2[m0 * 96 + 72]);
        vstore8(sum11, 0, &a2[m0 * 96 + 80]);
        vstore8(sum12, 0, &a2[m0 * 96 + 88]);
    } else {
        if (1 <= q1) {
            float8 sum13 = (float8)(0.0f);
            float8 sum14 = (float8)(0.0f);
            float8 sum15 = (float8)(0.0f);
            float8 sum16 = (float8)(0.0f);
            float8 sum17 = (float8)(0.0f);
            float8 sum18 = (float8)(0.0f);
            float8 sum19 = (float8)(0.0f);
            float8 sum20 = (float8)(0.0f);
            float8 sum21 = (float8)(0.0f);
            float8 sum22 = (float8)(0.0f);
            float8 sum23 = (float8)(0.0f);
            float8 sum24 = (float8)(0.0f);
            for (long k = 0; k < 288; k++) {
                const float v81 = a0[m0 * 1728 + k];
                const float8 v82 = vload8(0, &a1[k * 16]);
                const float8 v83 = fma((float8)(v81), v82, sum13);
                const float8 v84 = vload8(0, &a1[k * 16 + 8]);
                const float8 v85 = fma((float8)(v81), v84, sum14);
                const long q2 = min_long(q1 - 1, 1);
                const float v86 = a0[m0 * 1728 + q2 * 288 + k];
                const float8 v87 = fma((float8)(v86), v82, sum15);
                const float8 v88 = fma((float8)(v86), v84, sum16);
                const long q3 = min_long(q1 - 1, 2);
                const float v89 = a0[m0 * 1728 + q3 * 288 + k];
                const float8 v90 = fma((float8)(v89), v82, sum17);
                const float8 v91 = fma((float8)(v89), v84, sum18);
                const long q4 = min_long(q1 - 1, 3);
                const float v92 = a0[m0 * 1728 + q4 * 288 + k];
                const float8 v93 = fma((float8)(v92), v82, sum19);
                const float8 v94 = fma((float8)(v92), v84, sum20);
                const long q5 = min_long(q1 - 1, 4);
                const float v95 = a0[m0 * 1728 + q5 * 288 + k];
                const float8 v96 = fma((float8)(v95), v82, sum21);
                const float8 v97 = fma((float8)(v95), v84, sum22);
                const float v98 = a0[m0 * 1728 + q1 * 288 + k - 288];
                const float8 v99 = fma((float8)(v98), v82, sum23);
                const float8 v100 = fma((float8)(v98), v84, sum24);
                sum13 = v83;
                sum14 = v85;
                sum15 = v87;
                sum16 = v88;
                sum17 = v90;
                sum18 = v91;
                sum19 = v93;
                sum20 = v94;
                sum21 = v96;
                sum22 = v97;
                sum23 = v99;
                sum24 = v100;
            }
            vstore8(sum13, 0, &a2[m0 * 96]);
            vstore8(sum14, 0, &a2[m0 * 96 + 8]);
            const long q6 = min_long(q1 - 1, 1);
            if (2 <= q1) vstore8(sum15, 0, &a2[m0 * 96 + q6 * 16]);
            if (2 <= q1) vstore8(sum16, 0, &a2[m0 * 96 + q6 * 16 + 8]);
            const long q7 = min_long(q1 - 1, 2);
            if (3 <= q1) vstore8(sum17, 0, &a2[m0 * 96 + q7 * 16]);
            if (3 <= q1) vstore8(sum18, 0, &a2[m0 * 96 + q7 * 16 + 8]);
            const long q8 = min_long(q1 - 1, 3);
            if (4 <= q1) vstore8(sum19, 0, &a2[m0 * 96 + q8 * 16]);
            if (4 <= q1) vstore8(sum20, 0, &a2[m0 * 96 + q8 * 16 + 8]);
            const long q9 = min_long(q1 - 1, 4);
            if (5 <= q1) vstore8(sum21, 0, &a2[m0 * 96 + q9 * 16]);
            if (5 <= q1) vstore8(sum22, 0, &a2[m0 * 96 + q9 * 16 + 8]);
            if (6 <= q1) vstore8(sum23, 0, &a2[m0 * 96 + q1 * 16 - 16]);
            if (6 <= q1) vstore8(sum24, 0, &a2[m0 * 96 + q1 * 16 - 8]);
        }
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_rows0(
    global const float *restrict a0, long a0_at,
    global float *restrict a1, long a1_at,
    long n)
{
    a0 += a0_at;
    a1 += a1_at;
    const long bx = get_group_id(0);
    private float t1[1] __attribute__((aligned(16)));
    private float t2[1] __attribute__((aligned(16)));
    private float t3[16] __attribute__((aligned(16)));
    const long i0 = bx;
    const float8 v1 = vload8(0, &a0[i0 * 16]);
    const int8 v2 = as_int8(v1);
    const int8 v3 = v2 >> (int8)(31);
    const int8 v4 = as_int8(as_uint8(v3) >> as_uint8((int8)(1)));
    const int8 v5 = v2 ^ v4;
    const int8 v6 = max((int8)(((int)INT_MIN)), v5);
    const float8 v7 = vload8(0, &a0[i0 * 16 + 8]);
    const int8 v8 = as_int8(v7);
    const int8 v9 = v8 >> (int8)(31);
    const int8 v10 = as_int8(as_uint8(v9) >> as_uint8((int8)(1)));
    const int8 v11 = v8 ^ v10;
    const int8 v12 = max((int8)(((int)INT_MIN)), v11);
    const int8 v13 = max(v6, v12);
    const int v14 = max(max(max(v13.s0, v13.s4), max(v13.s2, v13.s6)), max(max(v13.s1, v13.s5), max(v13.s3, v13.s7)));
    const int v15 = v14 >> 31;
    const int v16 = as_int(as_uint(v15) >> as_uint(1));
    const int v17 = v14 ^ v16;
    const float v18 = as_float(v17);
    t2[0] = v18;
    const float8 v19 = vload8(0, &a0[i0 * 16]);
    const float v20 = t2[0];
    const float8 v21 = v19 - (float8)(v20);
    const int8 v22 = v21 < (float8)((-104.0f));
    const int8 v23 = (float8)(89.0f) < v21;
    const float8 v24 = v23 ? (float8)(89.0f) : v21;
    const float8 v25 = v22 ? (float8)(0.0f) : v24;
    const float8 v26 = fma(v25, (float8)(1.442695f), (float8)(1.2582912e+07f));
    const int8 v27 = as_int8(v26);
    const int8 v28 = as_int8((float8)(1.2582912e+07f));
    const int8 v29 = as_int8(as_uint8(v27) - as_uint8(v28));
    const float8 v30 = convert_float8(v29);
    const float8 v31 = fma(v30, (float8)((-0.6933594f)), v25);
    const float8 v32 = fma(v30, (float8)(0.00021219444f), v31);
    const int8 v33 = v29 >> (int8)(1);
    const float8 v34 = fma((float8)(0.0013814559f), v32, (float8)(0.008368735f));
    const float8 v35 = fma(v34, v32, (float8)(0.04166839f));
    const float8 v36 = fma(v35, v32, (float8)(0.16666521f));
    const float8 v37 = fma(v36, v32, (float8)(0.49999994f));
    const float8 v38 = fma(v37, v32, (float8)(1.0f));
    const float8 v39 = fma(v38, v32, (float8)(1.0f));
    const int8 v40 = as_int8(as_uint8(v33) + as_uint8((int8)(127)));
    const int8 v41 = as_int8(as_uint8(v40) << as_uint8((int8)(23)));
    const float8 v42 = as_float8(v41);
    const float8 v43 = v39 * v42;
    const int8 v44 = as_int8(as_uint8(v29) - as_uint8(v33));
    const int8 v45 = as_int8(as_uint8(v44) + as_uint8((int8)(127)));
    const int8 v46 = as_int8(as_uint8(v45) << as_uint8((int8)(23)));
    const float8 v47 = as_float8(v46);
    const float8 v48 = v43 * v47;
    const float8 v49 = v22 ? (float8)(0.0f) : v48;
    t3[0] = v49.s0;
    t3[1] = v49.s1;
    t3[2] = v49.s2;
    t3[3] = v49.s3;
    t3[4] = v49.s4;
    t3[5] = v49.s5;
    t3[6] = v49.s6;
    t3[7] = v49.s7;
    const float8 v50 = vload8(0, &a0[i0 * 16 + 8]);
    const float8 v51 = v50 - (float8)(v20);
    const int8 v52 = v51 < (float8)((-104.0f));
    const int8 v53 = (float8)(89.0f) < v51;
    const float8 v54 = v53 ? (float8)(89.0f) : v51;
    const float8 v55 = v52 ? (float8)(0.0f) : v54;
    const float8 v56 = fma(v55, (float8)(1.442695f), (float8)(1.2582912e+07f));
    const int8 v57 = as_int8(v56);
    const int8 v58 = as_int8(as_uint8(v57) - as_uint8(v28));
    const float8 v59 = convert_float8(v58);
    const float8 v60 = fma(v59, (float8)((-0.6933594f)), v55);
    const float8 v61 = fma(v59, (float8)(0.00021219444f), v60);
    const int8 v62 = v58 >> (int8)(1);
    const float8 v63 = fma((float8)(0.0013814559f), v61, (float8)(0.008368735f));
    const float8 v64 = fma(v63, v61, (float8)(0.04166839f));
    const float8 v65 = fma(v64, v61, (float8)(0.16666521f));
    const float8 v66 = fma(v65, v61, (float8)(0.49999994f));
    const float8 v67 = fma(v66, v61, (float8)(1.0f));
    const float8 v68 = fma(v67, v61, (float8)(1.0f));
    const int8 v69 = as_int8(as_uint8(v62) + as_uint8((int8)(127)));
    const int8 v70 = as_int8(as_uint8(v69) << as_uint8((int8)(23)));
    const float8 v71 = as_float8(v70);
    const float8 v72 = v68 * v71;
    const int8 v73 = as_int8(as_uint8(v58) - as_uint8(v62));
    const int8 v74 = as_int8(as_uint8(v73) + as_uint8((int8)(127)));
    const int8 v75 = as_int8(as_uint8(v74) << as_uint8((int8)(23)));
    const float8 v76 = as_float8(v75);
    const float8 v77 = v72 * v76;
    const float8 v78 = v52 ? (float8)(0.0f) : v77;
    t3[8] = v78.s0;
    t3[9] = v78.s1;
    t3[10] = v78.s2;
    t3[11] = v78.s3;
    t3[12] = v78.s4;
    t3[13] = v78.s5;
    t3[14] = v78.s6;
    t3[15] = v78.s7;
    const float8 v79 = (float8)(t3[0], t3[1], t3[2], t3[3], t3[4], t3[5], t3[6], t3[7]);
    const float8 v80 = (float8)(0.0f) + v79;
    const float8 v81 = (float8)(t3[8], t3[9], t3[10], t3[11], t3[12], t3[13], t3[14], t3[15]);
    const float8 v82 = (float8)(0.0f) + v81;
    const float8 v83 = v80 + v82;
    const float v84 = (((v83.s0 + v83.s4) + (v83.s2 + v83.s6)) + ((v83.s1 + v83.s5) + (v83.s3 + v83.s7)));
    const float v85 = 1.0f / v84;
    t1[0] = v85;
    for (long j_step = 0; j_step < 2; j_step++) {
        const float8 v86 = (float8)(t3[j_step * 8], t3[j_step * 8 + 1], t3[j_step * 8 + 2], t3[j_step * 8 + 3], t3[j_step * 8 + 4], t3[j_step * 8 + 5], t3[j_step * 8 + 6], t3[j_step * 8 + 7]);
        const float v87 = t1[0];
        const float8 v88 = v86 * (float8)(v87);
        vstore8(v88, 0, &a1[i0 * 16 + j_step * 8]);
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_map1(
    global const float *restrict a0, long a0_at,
    global const float *restrict a1, long a1_at,
    global float *restrict a2, long a2_at,
    long n,
    long turn1)
{
    a0 += a0_at;
    a1 += a1_at;
    a2 += a2_at;
    for (long i_step = 0; i_step < 2; i_step++) {
        const float8 v1 = vload8(0, &a0[i_step * 8]);
        const float8 v2 = vload8(0, &a1[turn1 * 16 + i_step * 8]);
        const float8 v3 = v1 + v2;
        vstore8(v3, 0, &a2[i_step * 8]);
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_copy1(
    global const float *restrict a0, long a0_at,
    global float *restrict a1, long a1_at,
    long n,
    long turn1)
{
    a0 += a0_at;
    a1 += a1_at;
    const long bx = get_group_id(0);
    const long i_j0 = bx;
    const long q1 = min_long(n * 16 - i_j0 * 2048, 2048);
    const long q2 = floordiv_long(q1, 8);
    for (long i_j_step = 0; i_j_step < q2; i_j_step++) {
        const float8 v1 = vload8(0, &a0[i_j0 * 2048 + i_j_step * 8]);
        vstore8(v1, 0, &a1[i_j0 * 2048 + i_j_step * 8]);
    }
    const long q3 = mod_long(q1, 8);
    if (1 <= q3) {
        const float8 v2 = (float8)(1 <= q3 ? a0[q2 * 8 + i_j0 * 2048] : 0.0f, 2 <= q3 ? a0[q2 * 8 + i_j0 * 2048 + 1] : 0.0f, 3 <= q3 ? a0[q2 * 8 + i_j0 * 2048 + 2] : 0.0f, 4 <= q3 ? a0[q2 * 8 + i_j0 * 2048 + 3] : 0.0f, 5 <= q3 ? a0[q2 * 8 + i_j0 * 2048 + 4] : 0.0f, 6 <= q3 ? a0[q2 * 8 + i_j0 * 2048 + 5] : 0.0f, 7 <= q3 ? a0[q2 * 8 + i_j0 * 2048 + 6] : 0.0f, 0.0f);
        if (1 <= q3) a1[q2 * 8 + i_j0 * 2048] = v2.s0;
        if (2 <= q3) a1[q2 * 8 + i_j0 * 2048 + 1] = v2.s1;
        if (3 <= q3) a1[q2 * 8 + i_j0 * 2048 + 2] = v2.s2;
        if (4 <= q3) a1[q2 * 8 + i_j0 * 2048 + 3] = v2.s3;
        if (5 <= q3) a1[q2 * 8 + i_j0 * 2048 + 4] = v2.s4;
        if (6 <= q3) a1[q2 * 8 + i_j0 * 2048 + 5] = v2.s5;
        if (7 <= q3) a1[q2 * 8 + i_j0 * 2048 + 6] = v2.s6;
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_map2(
    global const char *restrict a0, long a0_at,
    global long *restrict a1, long a1_at,
    long n)
{
    a0 += a0_at;
    a1 += a1_at;
    const long bx = get_group_id(0);
    const long i0 = bx;
    const long q1 = min_long(n - i0 * 2048, 2048);
    const long q2 = floordiv_long(q1, 4);
    for (long i_step = 0; i_step < q2; i_step++) {
        const int4 v1 = (int4)(-(int)(a0[i0 * 2048 + i_step * 4] != 0), -(int)(a0[i0 * 2048 + i_step * 4 + 1] != 0), -(int)(a0[i0 * 2048 + i_step * 4 + 2] != 0), -(int)(a0[i0 * 2048 + i_step * 4 + 3] != 0));
        const long4 v2 = convert_long4(-(v1));
        vstore4(v2, 0, &a1[i0 * 2048 + i_step * 4]);
    }
    const long q3 = mod_long(q1, 4);
    if (1 <= q3) {
        const int4 v3 = (int4)(-(int)(1 <= q3 ? a0[q2 * 4 + i0 * 2048] != 0 : false), -(int)(2 <= q3 ? a0[q2 * 4 + i0 * 2048 + 1] != 0 : false), -(int)(3 <= q3 ? a0[q2 * 4 + i0 * 2048 + 2] != 0 : false), -(int)false);
        const long4 v4 = convert_long4(-(v3));
        if (1 <= q3) a1[q2 * 4 + i0 * 2048] = v4.s0;
        if (2 <= q3) a1[q2 * 4 + i0 * 2048 + 1] = v4.s1;
        if (3 <= q3) a1[q2 * 4 + i0 * 2048 + 2] = v4.s2;
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_reduce0(
    global const long *restrict a0, long a0_at,
    global long *restrict a1, long a1_at,
    long n)
{
    a0 += a0_at;
    a1 += a1_at;
    long4 sum1 = (long4)(0L);
    long4 sum2 = (long4)(0L);
    long4 sum3 = (long4)(0L);
    long4 sum4 = (long4)(0L);
    const long q1 = n / 16;
    for (long r_step = 0; r_step < q1; r_step++) {
        const long4 v1 = vload4(0, &a0[r_step * 16]);
        const long4 v2 = as_long4(as_ulong4(sum1) + as_ulong4(v1));
        const long4 v3 = vload4(0, &a0[r_step * 16 + 4]);
        const long4 v4 = as_long4(as_ulong4(sum2) + as_ulong4(v3));
        const long4 v5 = vload4(0, &a0[r_step * 16 + 8]);
        const long4 v6 = as_long4(as_ulong4(sum3) + as_ulong4(v5));
        const long4 v7 = vload4(0, &a0[r_step * 16 + 12]);
        const long4 v8 = as_long4(as_ulong4(sum4) + as_ulong4(v7));
        sum1 = v2;
        sum2 = v4;
        sum3 = v6;
        sum4 = v8;
    }
    long4 sum5 = sum1;
    const long q2 = n / 4;
    for (long r_step_2 = 0; r_step_2 < -q1 * 4 + q2; r_step_2++) {
        const long4 v9 = vload4(0, &a0[q1 * 16 + r_step_2 * 4]);
        const long4 v10 = as_long4(as_ulong4(sum5) + as_ulong4(v9));
        sum5 = v10;
    }
    long4 sum6 = sum5;
    const long q3 = n % 4;
    const long q4 = (q3 + 3) / 4;
    for (long r_step_3 = 0; r_step_3 < q4; r_step_3++) {
        const long4 v11 = (long4)(r_step_3 * 4 < q3 ? a0[n - q3 + r_step_3 * 4] : 0L, r_step_3 * 4 + 1 < q3 ? a0[n - q3 + r_step_3 * 4 + 1] : 0L, r_step_3 * 4 + 2 < q3 ? a0[n - q3 + r_step_3 * 4 + 2] : 0L, 0L);
        const long4 v12 = as_long4(as_ulong4(sum6) + as_ulong4(v11));
        const int4 v13 = (int4)(-(int)(r_step_3 * 4 < q3), -(int)(r_step_3 * 4 + 1 < q3), -(int)(r_step_3 * 4 + 2 < q3), -(int)(1 <= 0));
        const long4 v14 = convert_long4(v13) ? v12 : sum6;
        sum6 = v14;
    }
    const long4 v15 = as_long4(as_ulong4(sum6) + as_ulong4(sum2));
    const long4 v16 = as_long4(as_ulong4(v15) + as_ulong4(sum3));
    const long4 v17 = as_long4(as_ulong4(v16) + as_ulong4(sum4));
    const long v18 = as_long(as_ulong(as_long(as_ulong(v17.s0) + as_ulong(v17.s2))) + as_ulong(as_long(as_ulong(v17.s1) + as_ulong(v17.s3))));
    a1[0] = v18;
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_map3(
    global long *restrict a0, long a0_at,
    long size2_)
{
    a0 += a0_at;
    const long bx = get_group_id(0);
    const long j0 = bx;
    const long q1 = min_long(size2_ - j0 * 2048, 2048);
    const long q2 = floordiv_long(q1, 4);
    for (long j_step = 0; j_step < q2; j_step++) {
        vstore4((long4)(0L), 0, &a0[j0 * 2048 + j_step * 4]);
    }
    const long q3 = mod_long(q1, 4);
    if (1 <= q3) {
        if (1 <= q3) a0[q2 * 4 + j0 * 2048] = ((long4)(0L)).s0;
        if (2 <= q3) a0[q2 * 4 + j0 * 2048 + 1] = ((long4)(0L)).s1;
        if (3 <= q3) a0[q2 * 4 + j0 * 2048 + 2] = ((long4)(0L)).s2;
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_map4(
    global const char *restrict a0, long a0_at,
    global const long *restrict a1, long a1_at,
    global long *restrict a2, long a2_at,
    long n)
{
    a0 += a0_at;
    a1 += a1_at;
    a2 += a2_at;
    const long bx = get_group_id(0);
    const long j0 = bx;
    const long q1 = min_long(n - j0 * 2048, 2048);
    const long q2 = floordiv_long(q1, 4);
    for (long j_step = 0; j_step < q2; j_step++) {
        const int4 v1 = (int4)(-(int)(a0[j0 * 2048 + j_step * 4] != 0), -(int)(a0[j0 * 2048 + j_step * 4 + 1] != 0), -(int)(a0[j0 * 2048 + j_step * 4 + 2] != 0), -(int)(a0[j0 * 2048 + j_step * 4 + 3] != 0));
        const long4 v2 = vload4(0, &a1[j0 * 2048 + j_step * 4]);
        const long4 v3 = as_long4(as_ulong4(v2) - as_ulong4((long4)(1L)));
        const long4 v4 = convert_long4(v1) ? v3 : (long4)((-1L));
        vstore4(v4, 0, &a2[j0 * 2048 + j_step * 4]);
    }
    const long q3 = mod_long(q1, 4);
    if (1 <= q3) {
        const int4 v5 = (int4)(-(int)(1 <= q3 ? a0[q2 * 4 + j0 * 2048] != 0 : false), -(int)(2 <= q3 ? a0[q2 * 4 + j0 * 2048 + 1] != 0 : false), -(int)(3 <= q3 ? a0[q2 * 4 + j0 * 2048 + 2] != 0 : false), -(int)false);
        const long4 v6 = (long4)(1 <= q3 ? a1[q2 * 4 + j0 * 2048] : 0L, 2 <= q3 ? a1[q2 * 4 + j0 * 2048 + 1] : 0L, 3 <= q3 ? a1[q2 * 4 + j0 * 2048 + 2] : 0L, 0L);
        const long4 v7 = as_long4(as_ulong4(v6) - as_ulong4((long4)(1L)));
        const long4 v8 = convert_long4(v5) ? v7 : (long4)((-1L));
        if (1 <= q3) a2[q2 * 4 + j0 * 2048] = v8.s0;
        if (2 <= q3) a2[q2 * 4 + j0 * 2048 + 1] = v8.s1;
        if (3 <= q3) a2[q2 * 4 + j0 * 2048 + 2] = v8.s2;
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_map5(
    global long *restrict a0, long a0_at,
    long n)
{
    a0 += a0_at;
    const long bx = get_group_id(0);
    const long j0 = bx;
    const long q1 = min_long(n - j0 * 2048, 2048);
    const long q2 = floordiv_long(q1, 4);
    for (long j_step = 0; j_step < q2; j_step++) {
        const long4 v1 = (long4)(j0 * 2048 + j_step * 4, j0 * 2048 + j_step * 4 + 1, j0 * 2048 + j_step * 4 + 2, j0 * 2048 + j_step * 4 + 3);
        vstore4(v1, 0, &a0[j0 * 2048 + j_step * 4]);
    }
    const long q3 = mod_long(q1, 4);
    if (1 <= q3) {
        const long4 v2 = (long4)(q2 * 4 + j0 * 2048, q2 * 4 + j0 * 2048 + 1, q2 * 4 + j0 * 2048 + 2, q2 * 4 + j0 * 2048 + 3);
        if (1 <= q3) a0[q2 * 4 + j0 * 2048] = v2.s0;
        if (2 <= q3) a0[q2 * 4 + j0 * 2048 + 1] = v2.s1;
        if (3 <= q3) a0[q2 * 4 + j0 * 2048 + 2] = v2.s2;
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_reduce1(
    global const long *restrict a0, long a0_at,
    global int *restrict a1, long a1_at,
    long n,
    long size2_)
{
    a0 += a0_at;
    a1 += a1_at;
    int8 sum1 = (int8)(0);
    int8 sum2 = (int8)(0);
    int8 sum3 = (int8)(0);
    int8 sum4 = (int8)(0);
    const long q1 = size2_ / 32;
    for (long i_step = 0; i_step < q1; i_step++) {
        const long v1 = n;
        const long8 v2 = vload8(0, &a0[i_step * 32]);
        const int8 v3 = convert_int8(v2 < (long8)(0L));
        const long8 v4 = as_long8(as_ulong8(v2) + as_ulong8((long8)(v1)));
        const long8 v5 = convert_long8(v3) ? v4 : v2;
        const int8 v6 = convert_int8(as_ulong8((long8)(v1)) <= as_ulong8(v5));
        const int8 v7 = convert_int8(-(v6));
        const int8 v8 = as_int8(max(as_uint8(sum1), as_uint8(v7)));
        const long8 v9 = vload8(0, &a0[i_step * 32 + 8]);
        const int8 v10 = convert_int8(v9 < (long8)(0L));
        const long8 v11 = as_long8(as_ulong8(v9) + as_ulong8((long8)(v1)));
        const long8 v12 = convert_long8(v10) ? v11 : v9;
        const int8 v13 = convert_int8(as_ulong8((long8)(v1)) <= as_ulong8(v12));
        const int8 v14 = convert_int8(-(v13));
        const int8 v15 = as_int8(max(as_uint8(sum2), as_uint8(v14)));
        const long8 v16 = vload8(0, &a0[i_step * 32 + 16]);
        const int8 v17 = convert_int8(v16 < (long8)(0L));
        const long8 v18 = as_long8(as_ulong8(v16) + as_ulong8((long8)(v1)));
        const long8 v19 = convert_long8(v17) ? v18 : v16;
        const int8 v20 = convert_int8(as_ulong8((long8)(v1)) <= as_ulong8(v19));
        const int8 v21 = convert_int8(-(v20));
        const int8 v22 = as_int8(max(as_uint8(sum3), as_uint8(v21)));
        const long8 v23 = vload8(0, &a0[i_step * 32 + 24]);
        const int8 v24 = convert_int8(v23 < (long8)(0L));
        const long8 v25 = as_long8(as_ulong8(v23) + as_ulong8((long8)(v1)));
        const long8 v26 = convert_long8(v24) ? v25 : v23;
        const int8 v27 = convert_int8(as_ulong8((long8)(v1)) <= as_ulong8(v26));
        const int8 v28 = convert_int8(-(v27));
        const int8 v29 = as_int8(max(as_uint8(sum4), as_uint8(v28)));
        sum1 = v8;
        sum2 = v15;
        sum3 = v22;
        sum4 = v29;
    }
    int8 sum5 = sum1;
    const long q2 = size2_ / 8;
    for (long i_step_2 = 0; i_step_2 < -q1 * 4 + q2; i_step_2++) {
        const long v30 = n;
        const long8 v31 = vload8(0, &a0[q1 * 32 + i_step_2 * 8]);
        const int8 v32 = convert_int8(v31 < (long8)(0L));
        const long8 v33 = as_long8(as_ulong8(v31) + as_ulong8((long8)(v30)));
        const long8 v34 = convert_long8(v32) ? v33 : v31;
        const int8 v35 = convert_int8(as_ulong8((long8)(v30)) <= as_ulong8(v34));
        const int8 v36 = convert_int8(-(v35));
        const int8 v37 = as_int8(max(as_uint8(sum5), as_uint8(v36)));
        sum5 = v37;
    }
    int8 sum6 = sum5;
    const long q3 = size2_ % 8;
    const long q4 = (q3 + 7) / 8;
    for (long i_step_3 = 0; i_step_3 < q4; i_step_3++) {
        const long v38 = n;
        const long8 v39 = (long8)(i_step_3 * 8 < q3 ? a0[size2_ - q3 + i_step_3 * 8] : 0L, i_step_3 * 8 + 1 < q3 ? a0[size2_ - q3 + i_step_3 * 8 + 1] : 0L, i_step_3 * 8 + 2 < q3 ? a0[size2_ - q3 + i_step_3 * 8 + 2] : 0L, i_step_3 * 8 + 3 < q3 ? a0[size2_ - q3 + i_step_3 * 8 + 3] : 0L, i_step_3 * 8 + 4 < q3 ? a0[size2_ - q3 + i_step_3 * 8 + 4] : 0L, i_step_3 * 8 + 5 < q3 ? a0[size2_ - q3 + i_step_3 * 8 + 5] : 0L, i_step_3 * 8 + 6 < q3 ? a0[size2_ - q3 + i_step_3 * 8 + 6] : 0L, 0L);
        const int8 v40 = convert_int8(v39 < (long8)(0L));
        const long8 v41 = as_long8(as_ulong8(v39) + as_ulong8((long8)(v38)));
        const long8 v42 = convert_long8(v40) ? v41 : v39;
        const int8 v43 = convert_int8(as_ulong8((long8)(v38)) <= as_ulong8(v42));
        const int8 v44 = convert_int8(-(v43));
        const int8 v45 = as_int8(max(as_uint8(sum6), as_uint8(v44)));
        const int8 v46 = (int8)(-(int)(i_step_3 * 8 < q3), -(int)(i_step_3 * 8 + 1 < q3), -(int)(i_step_3 * 8 + 2 < q3), -(int)(i_step_3 * 8 + 3 < q3), -(int)(i_step_3 * 8 + 4 < q3), -(int)(i_step_3 * 8 + 5 < q3), -(int)(i_step_3 * 8 + 6 < q3), -(int)(1 <= 0));
        const int8 v47 = v46 ? v45 : sum6;
        sum6 = v47;
    }
    const int8 v48 = as_int8(max(as_uint8(sum6), as_uint8(sum2)));
    const int8 v49 = as_int8(max(as_uint8(v48), as_uint8(sum3)));
    const int8 v50 = as_int8(max(as_uint8(v49), as_uint8(sum4)));
    const int v51 = as_int(max(as_uint(as_int(max(as_uint(as_int(max(as_uint(v50.s0), as_uint(v50.s4)))), as_uint(as_int(max(as_uint(v50.s2), as_uint(v50.s6))))))), as_uint(as_int(max(as_uint(as_int(max(as_uint(v50.s1), as_uint(v50.s5)))), as_uint(as_int(max(as_uint(v50.s3), as_uint(v50.s7)))))))));
    a1[0] = v51;
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void stair_map6(
    global const long *restrict a0, long a0_at,
    global const float *restrict a1, long a1_at,
    global float *restrict a2, long a2_at,
    long n,
    long size2_)
{
    a0 += a0_at;
    a1 += a1_at;
    a2 += a2_at;
    const long bx = get_group_id(0);
    const long i0 = bx;
    for (long j_step = 0; j_step < 2; j_step++) {
        const long v1 = a0[i0];
        const bool v2 = v1 < 0L;
        const long v3 = n;
        const long v4 = as_long(as_ulong(v1) + as_ulong(v3));
        const long v5 = v2 ? v4 : v1;
        const float8 v6 = 0 <= v5 && v5 < n ? vload8(0, &a1[v5 * 16 + j_step * 8]) : (float8)(0.0f);
        vstore8(v6, 0, &a2[i0 * 16 + j_step * 8]);
    }
}
